--- The README and doc/*.md, as pages of prose and blocks. doc/architecture.md says how blocks are marked.

local lfs = require "lfs"
local process = require "spec.support.process"

local manual = {}

---@class spec.Block
---@field language string
---@field text string
---@field place string "doc/data.md:3"
---@field line integer of its opening fence
---@field file? string the name in its first line, under which it is saved
---@field needs? string
---@field covered_by? string the file that runs it
---@field printed? boolean it quotes the page's output

---@class spec.Page
---@field path string
---@field prose string all but the blocks
---@field blocks spec.Block[]

local function close(block, lines, mark)
  block.text = table.concat(lines, "\n") .. "\n"
  block.file = block.text:match "^%-%- ([%w_]+%.lua)\n" or block.text:match "^// ([%w_]+%.cuh?)\n"
  block.needs, block.covered_by = mark:match "^needs: (%S+)$", mark:match "^run by: (%S+)$"
  block.printed = mark == "printed"
  assert(mark == "" or block.needs or block.covered_by or block.printed, block.place .. ": an unknown mark")
  return block
end

---@param path string
---@param text string
---@return spec.Page
function manual.parse(path, text)
  local blocks, prose, number = {}, {}, 0
  local block, lines
  for line in text:gmatch "(.-)\n" do
    number = number + 1
    local language, before = line:match "^%s*```(.*)$", prose[#prose] or ""
    if block and language == "" then
      blocks[#blocks + 1], block = close(block, lines, before:match "^%s*<!%-%- (.*) %-%->$" or ""), nil
      prose[#prose + 1] = ""
    elseif block then
      lines[#lines + 1] = line
    elseif language then
      block, lines = { language = language, line = number, place = path .. ":" .. number }, {}
    else
      local is_code = line:find "^%s*~~~" or line:find "<pre" or before == "" and line:find "^    +%S"
      assert(not is_code, ("%s:%d: code belongs between ```"):format(path, number))
      prose[#prose + 1] = line
    end
  end
  assert(not block, path .. " ends inside a block")
  return { path = path, prose = table.concat(prose, "\n") .. "\n", blocks = blocks }
end

---@return spec.Page[]
function manual.pages()
  local paths = { "README.md" }
  for name in lfs.dir "doc" do
    paths[#paths + 1] = name:find "%.md$" and "doc/" .. name or nil
  end
  table.sort(paths)
  for index, path in ipairs(paths) do
    paths[index] = manual.parse(path, process.read_file(path))
  end
  return paths
end

--- The Lua blocks that are no files, as one script in which each line has the number that it has in the page.
---@param blocks spec.Block[]
---@return string
function manual.script(blocks)
  local script = 'local lab = require "cudalab"'
  for _, block in ipairs(blocks) do
    if block.language == "lua" and not block.file then
      script = script .. ("\n"):rep(block.line - select(2, script:gsub("\n", ""))) .. block.text
    end
  end
  return script
end

return manual
