--- Child processes and scratch files, for specs.
---
---     local folder <close> = process.temp_dir()
---     local script = folder:write("hello.lua", "print(...)")
---     local result = process.cudalab({ script, "hi" }, { env = { CUDALAB_DEVICE = "sim" } })
---     assert.same({ status = 0, stdout = "hi\n", stderr = "" }, result)

local lfs = require "lfs"

local process = {}

--- The checkout, the build folder and the bundled interpreter, as absolute paths.
process.root = lfs.currentdir()
process.build = assert(os.getenv "CUDALAB_BUILD", "CUDALAB_BUILD is not set: run the specs with `make test`")
process.interpreter = process.build .. "/bin/cudalab"

local DEFAULT_TIMEOUT = 300

---@param word string|number
---@return string
function process.quote(word)
  return "'" .. tostring(word):gsub("'", [['\'']]) .. "'"
end

---@param path string
---@return string
function process.read_file(path)
  local file <close> = assert(io.open(path, "rb"))
  return assert(file:read "a")
end

--- Makes the folders above the file too.
---@param path string
---@param content string
---@return string path
function process.write_file(path, content)
  for slash in path:gmatch ".()/" do
    lfs.mkdir(path:sub(1, slash - 1))
  end
  local file = assert(io.open(path, "wb"))
  assert(file:write(content))
  assert(file:close())
  return path
end

---@class spec.TempDir
---@field path string
local TempDir = {}
TempDir.__index = TempDir

---@param name string
---@param content string
---@return string path
function TempDir:write(name, content)
  return process.write_file(self.path .. "/" .. name, content)
end

---@param name string
---@return string
function TempDir:read(name)
  return process.read_file(self.path .. "/" .. name)
end

function TempDir:remove()
  assert(os.execute("rm -rf " .. process.quote(self.path)))
end
TempDir.__close = TempDir.remove

--- An empty folder, which `:remove()` or `<close>` deletes.
---@return spec.TempDir
function process.temp_dir()
  local mktemp <close> = assert(io.popen "mktemp -d -t cudalab-spec.XXXXXX")
  return setmetatable({ path = assert(mktemp:read "l", "mktemp failed") }, TempDir)
end

---@class spec.RunOptions
---@field env? table<string, string|number|false> changes to the environment; false unsets
---@field cwd? string
---@field stdin? string
---@field timeout? number seconds, after which the child is killed

---@class spec.RunResult
---@field status integer 128 + N after signal N, so 137 after the timeout
---@field stdout string
---@field stderr string

---@param command (string|number)[] the program and its arguments
---@param options? spec.RunOptions
---@return spec.RunResult
function process.run(command, options)
  options = options or {}
  local words = { "timeout", "--signal=KILL", options.timeout or DEFAULT_TIMEOUT, "env" }
  local first_change = #words + 1
  for name, value in pairs(options.env or {}) do
    table.insert(words, value and #words + 1 or first_change, value and name .. "=" .. value or "-u" .. name)
  end
  table.move(command, 1, #command, #words + 1, words)
  for index, word in ipairs(words) do
    words[index] = process.quote(word)
  end

  local streams <close> = process.temp_dir()
  local _, how, code = os.execute(
    ("cd %s && exec %s <%s >%s 2>%s"):format(
      process.quote(options.cwd or "."),
      table.concat(words, " "),
      process.quote(streams:write("stdin", options.stdin or "")),
      process.quote(streams.path .. "/stdout"),
      process.quote(streams.path .. "/stderr")
    )
  )
  return {
    status = how == "signal" and 128 + code or code,
    stdout = streams:read "stdout",
    stderr = streams:read "stderr",
  }
end

--- Runs the bundled interpreter.
---@param arguments (string|number)[]
---@param options? spec.RunOptions
---@return spec.RunResult
function process.cudalab(arguments, options)
  return process.run({ process.interpreter, table.unpack(arguments) }, options)
end

return process
