--- The interactive prompt.

local errors = require "cudalab.cli.errors"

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

--- Reads lines until they make a chunk or cannot. Returns nothing at the end of the input.
---@param host cudalab.cli.Host
---@return function? chunk
---@return string? problem
local function read_chunk(host)
  local source = host.read_line "> "
  while source do
    local chunk, problem, unfinished = compile(source)
    local more = unfinished and host.read_line ">> "
    if not more then
      return chunk, problem
    end
    source = source .. "\n" .. more
  end
end

---@param chunk function
local function evaluate(chunk)
  local results = table.pack(chunk())
  if results.n > 0 then
    print(table.unpack(results, 1, results.n))
  end
end

--- Reads, evaluates and prints until the input ends. An error or Ctrl-C ends only the entry.
---@param host cudalab.cli.Host
local function run(host)
  repeat
    local chunk, problem = read_chunk(host)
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
