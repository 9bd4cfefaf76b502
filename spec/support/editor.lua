--- lua-language-server, set up as the manual tells a user to: with the installed definitions alone.

local json = require "dkjson"
local process = require "spec.support.process"

local editor = {}

editor.DEFINITIONS = process.build .. "/share/lua/5.4/cudalab/types"

--- The program, or nil where `make lint` has not installed it.
for _, path in ipairs { "lua-language-server", process.root .. "/build/tools/bin/lua-language-server" } do
  editor.program = editor.program or process.run({ path, "--version" }).status == 0 and path or nil
end

--- The settings in doc/reference.md.
local function workspace()
  local block = process.read_file("doc/reference.md"):match "```json\n(%b{})\n```"
  local settings = assert(json.decode(block))
  assert(settings["workspace.library"][1]:find "/share/lua/5%.4/cudalab/types$")
  settings["workspace.library"] = { editor.DEFINITIONS }
  local folder = process.temp_dir()
  folder:write("scripts/.luarc.json", json.encode(settings))
  return folder
end

local function command(folder, ...)
  local path = folder.path
  return { editor.program, "--logpath=" .. path .. "/log", "--metapath=" .. path .. "/meta", ... }
end

--- The warnings about some scripts, each as "NAME:LINE: CODE", sorted.
---@param scripts table<string, string> by file name
---@return string[]
function editor.check(scripts)
  local folder <close> = workspace()
  for name, text in pairs(scripts) do
    folder:write("scripts/" .. name, text)
  end
  local words = { "--check=scripts", "--checklevel=Warning", "--check_out_path=warnings.json" }
  local run = process.run(command(folder, table.unpack(words)), { cwd = folder.path })
  assert(run.stdout:find "Diagnosis complete", run.stdout .. run.stderr)
  local warnings = {}
  for uri, list in pairs(run.status == 0 and {} or json.decode(folder:read "warnings.json")) do
    for _, warning in ipairs(list) do
      warnings[#warnings + 1] = ("%s:%d: %s"):format(
        uri:match "[^/]*$",
        warning.range.start.line + 1,
        warning.code
      )
    end
  end
  table.sort(warnings)
  return warnings
end

--- Every class as the server understands it: its fields by name, the inherited ones too, with their types.
---@return table<string, table<string, string>>
function editor.classes()
  local folder <close> = workspace()
  assert(process.run({ "cp", "-r", editor.DEFINITIONS, "scripts" }, { cwd = folder.path }).status == 0)
  folder:write("scripts/types/.luarc.json", '{ "hover.enumsLimit": 100 }') -- spells long unions in full
  local run = process.run(command(folder, "--doc=scripts/types", "--doc_out_path=."), { cwd = folder.path })
  assert(run.status == 0, run.stdout .. run.stderr)
  local classes = {}
  for _, entry in ipairs(json.decode(folder:read "doc.json")) do
    local definition = entry.defines and entry.defines[1] or {}
    if definition.type == "doc.class" and entry.name:find "^cudalab" and definition.file ~= "core.lua" then
      classes[entry.name] = {}
      for _, field in ipairs(entry.fields) do
        classes[entry.name][field.name] = field.view
      end
    end
  end
  return classes
end

--- A conversation with the server, in the protocol that editors speak.
local Session = {}
Session.__index = Session

function Session:send(message)
  message.jsonrpc = "2.0"
  local text = json.encode(message)
  assert(self.input:write(("Content-Length: %d\r\n\r\n%s"):format(#text, text)))
  self.input:flush()
end

function Session:ask(method, params)
  self.id = self.id + 1
  self:send { id = self.id, method = method, params = params }
  while true do
    local length = assert(self.output:read "l", "the server has ended"):match "%d+"
    self.output:read "l"
    local message = json.decode(self.output:read(tonumber(length)))
    if message.id == self.id and not message.method then
      return message.result
    end
  end
end

--- What is offered at the `$` in a script: for each name, its `type` and its `description`.
---@param script string
---@return table<string, { type: string, description: string }>
function Session:complete(script)
  local before, after = script:match "^(.*)%$(.*)$"
  local uri = ("file://%s/scripts/%d.lua"):format(self.folder.path, self.id)
  local document = { uri = uri, languageId = "lua", version = 1, text = before .. after }
  self:send { method = "textDocument/didOpen", params = { textDocument = document } }
  -- Unlike completion, this waits until the definitions are loaded.
  self:ask("textDocument/documentSymbol", { textDocument = { uri = uri } })
  local position = { line = select(2, before:gsub("\n", "")), character = #before:match "[^\n]*$" }
  local answer = self:ask("textDocument/completion", { textDocument = { uri = uri }, position = position })
  local offered = {}
  for _, item in ipairs(answer and answer.items or {}) do
    item = self:ask("completionItem/resolve", item)
    local text = item.documentation and item.documentation.value or ""
    offered[item.label:match "^[%w_]*"] =
      { type = item.detail, description = text:gsub("```.-```", ""):match "[^%s-][^\n]*" }
  end
  return offered
end

function Session:close()
  self:send { method = "exit" }
  self.input:close()
  self.output:close()
  self.folder:remove()
end

function editor.open()
  local folder = workspace()
  local pipe, words = folder.path .. "/pipe", {}
  assert(process.run({ "mkfifo", pipe }).status == 0)
  for index, word in ipairs(command(folder)) do
    words[index] = process.quote(word)
  end
  local self = setmetatable({ folder = folder, id = 0 }, Session)
  self.output = assert(io.popen(("timeout 300 %s <%s"):format(table.concat(words, " "), process.quote(pipe))))
  self.input = assert(io.open(pipe, "w"))
  self:ask("initialize", {
    rootUri = "file://" .. folder.path .. "/scripts",
    capabilities = { workspace = { configuration = false } },
  })
  self:send { method = "initialized", params = { ready = true } }
  return self
end

return editor
