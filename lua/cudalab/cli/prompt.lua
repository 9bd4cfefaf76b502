--- The interactive prompt.

local errors = require "cudalab.cli.errors"
local history = require "cudalab.cli.history"
local show = require "cudalab.cli.show"

--- Compiles an expression, so that its values are returned, or else statements.
---@param source string
---@return function? chunk
---@return string? problem
---@return boolean? unfinished whether more lines could mend it
local function compile(source)
  local chunk, as_expression = load("return " .. source, "=stdin", "t")
  if chunk then
    return chunk
  end
  local statements, problem = load(source, "=stdin", "t")
  if statements then
    return statements
  end
  return nil, problem, (tostring(problem):find "<eof>$" or tostring(as_expression):find "<eof>$") ~= nil
end

--- Reads lines until they make a chunk or cannot. Ctrl-C gives a chunk that does nothing, and the end of the
--- input gives nothing.
---@param read_line fun(prompt: string): string|false|nil
---@return function? chunk
---@return string? problem
local function read_chunk(read_line)
  local source = read_line "> "
  while source do
    local chunk, problem, unfinished = compile(source)
    if not unfinished then
      return chunk, problem
    end
    local more = read_line ">> "
    if more == nil then
      return nil, problem
    end
    source = more and source .. "\n" .. more
  end
  return source == false and function() end or nil
end

---@param chunk function
local function evaluate(chunk)
  local results = table.pack(chunk())
  for index = 1, results.n do
    results[index] = show(results[index])
  end
  if results.n > 0 then
    print(table.unpack(results, 1, results.n))
  end
end

--- Only what a person types enters the history.
---@param host cudalab.cli.Host
---@return fun(prompt: string): string|false|nil
local function line_reader(host)
  local remember = host.is_terminal() and history.open(host)
  return function(prompt)
    local line = host.read_line(prompt)
    if line and remember then
      remember(line)
    end
    return line
  end
end

--- Reads, evaluates and prints until the input ends. An error or Ctrl-C ends only the entry.
---@param host cudalab.cli.Host
local function run(host)
  local read_line = line_reader(host)
  repeat
    local chunk, problem = read_chunk(read_line)
    if chunk then
      problem = select(2, host.call(evaluate, errors.describe, chunk))
    end
    if problem then
      errors.report(problem)
    end
  until not (chunk or problem)
  if host.is_terminal() then
    print()
  end
end

return { run = run }
