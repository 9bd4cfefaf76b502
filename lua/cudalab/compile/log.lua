--- Reads what the compilers say. They quote lines of source, which may be very long, so every pattern here is
--- anchored or starts with a fixed word.

local log = {}

local MOST_LINES, LONGEST_LINE = 40, 2000

--- What the PTX is called in a place.
log.PTX = "(PTX)"

--- An error of the assembler's, in the form of the compiler's.
---@param line string
---@return string?
local function from_assembler(line)
  local number, level, message = line:match "^ptxas [^,:]*, line (%d+); (%a+)%s*: (.*)"
  if number then
    return ("%s:%s: %s: %s"):format(log.PTX, number, level == "fatal" and "error" or level, message)
  end
  message = line:match "^ptxas error%s*: (.*)" or line:match "^ptxas fatal%s*: (.*)"
  return message and "ptxas: error: " .. message
end

--- The log with places as `file:line:`, and without the assembler's statistics.
---@param text string
---@return string
function log.diagnostics(text)
  local lines = {}
  for line in text:gmatch "[^\r\n]+" do
    if
      not (
        line:find "^ptxas%s+info"
        or line:find "bytes stack frame"
        or line:find "^Remark:"
        or line:find "errors? detected"
        or line:find "^[Cc]ompilation terminated"
        or line:find "^ptxas fatal%s*: Ptx assembly aborted due to errors"
        or line:find "^%s+from .*cudalab_unit"
      )
    then
      lines[#lines + 1] = from_assembler(line) or line:gsub("^(%S.-)%((%d+)%): ", "%1:%2: ")
    end
  end
  return table.concat(lines, "\n")
end

--- The first line that has the pattern, and where that line starts.
---@param text string
---@param pattern string
---@return string? line
---@return integer? start
function log.line_with(text, pattern)
  for start, line in text:gmatch "()([^\n]+)" do
    if line:find(pattern) then
      return line, start --[[@as integer]]
    end
  end
end

---@param diagnostics string
---@return string? place
---@return string? message
function log.first_error(diagnostics)
  return (log.line_with(diagnostics, ": error[^:]*: ") or ""):match "^(.*): error[^:]*: (.*)"
end

--- As much as an error message has room for.
---@param diagnostics string
---@return string
function log.excerpt(diagnostics)
  local worst, first = log.line_with(diagnostics, ": [%a ]*error") -- warnings could push it out of sight
  if worst and worst:find "^collect2" then -- the linker has said why, without that word
    first = nil
  end
  local lines = {}
  for line in diagnostics:gmatch("[^\n]+", not diagnostics:find "^In file included" and first or 1) do
    if #lines == MOST_LINES then
      return table.concat(lines, "\n") .. "\n..."
    end
    lines[#lines + 1] = #line > LONGEST_LINE and line:sub(1, LONGEST_LINE) .. "..." or line
  end
  return table.concat(lines, "\n")
end

return log
