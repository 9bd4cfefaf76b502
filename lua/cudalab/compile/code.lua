--- C++ or PTX as bare code, without what only looks like it.

local code = {}

--- Where each comment, directive or literal that starts at `start` ends: the position after it.
---@type table<string, fun(text: string, start: integer): integer?>
local ENDS = {
  ["/"] = function(text, start)
    if text:find("^/%*", start) then
      return (text:find("*/", start + 2, true) or #text) + 2
    end
    return text:match("^//[^\n]*()", start)
  end,
  ["#"] = function(text, start)
    return text:match("^#[^\n]*()", start)
  end,
  ["'"] = function(text, start)
    return text:match("^'\\?.'()", start)
  end,
  ['"'] = function(text, start)
    local delimiter = text:sub(start - 1, start + 17):match '^R"([^%s()\\]*)%('
    if delimiter then
      return (select(2, text:find(")" .. delimiter .. '"', start, true)) or #text) + 1
    end
    local at = text:find('["\\\n]', start + 1)
    while at and text:sub(at, at) == "\\" do
      at = text:find('["\\\n]', at + 2)
    end
    return at and text:match('^"?()', at) or #text + 1
  end,
}

--- The text with a space for each comment, directive and literal. It starts with a line break.
---@param text string
---@return string
function code.strip(text)
  text = "\n" .. (text:find("\\", 1, true) and text:gsub("\\\r?\n", "") or text)
  local parts, at = {}, 1
  while true do
    local start = text:match("^[^/\"'#]*()", at)
    local mark = text:sub(start, start)
    parts[#parts + 1] = text:sub(at, start - 1)
    if mark == "" then
      return table.concat(parts)
    end
    local stop = ENDS[mark](text, start)
    parts[#parts + 1], at = stop and " " or mark, math.min(stop or start + 1, #text + 1)
  end
end

--- Whether the line at `start` holds more than a `//` comment.
---@param text string
---@param start integer
---@return boolean
local function has_code(text, start)
  local first = text:match("^[ \t]*()", start)
  return text:find("^%S", first) ~= nil and not text:find("^//", first)
end

---@alias cudalab.Misreading
---| "backslash" # a `//` comment ends in a character whose last byte is a backslash's, and takes in code
---| "return" # a `//` comment has a carriage return, and code behind that
---| "escape" # a string that is not UTF-8 has a character whose last byte may be a backslash's

--- Follows a `//` comment through the lines that continue it.
---@param text string
---@param start integer
---@return integer stop the position after it, or that of the line which is misread
---@return cudalab.Misreading?
local function follow_comment(text, start)
  while true do
    local line, stop = text:match("^([^\n]*)()", start)
    for after in line:gmatch "\r()" do
      if has_code(line, after) then
        return start, "return"
      end
    end
    if line:find "[\128-\255]\\%s*$" and has_code(text, stop + 1) then
      return start, "backslash"
    elseif stop > #text or not line:find "\\%s*$" then
      return stop
    end
    start = stop + 1
  end
end

--- It searches plainly, which is many times as fast as a pattern over a library's megabytes of headers.
---@param text string
---@return boolean
local function has_backslash_after_high_byte(text)
  local at = text:find("\\", 2, true)
  while at and text:byte(at - 1) < 128 do
    at = text:find("\\", at + 1, true)
  end
  return at ~= nil
end

--- Where a compiler reads something other than what an editor shows. In Shift-JIS, GBK and Big5, the second
--- byte of a character may be 0x5C, which to a compiler is a backslash. The search ends at the first comment
--- that hides code.
---@param text string
---@return table<cudalab.Misreading, integer> lines the first of each kind
function code.misreadings(text)
  local is_suspect = has_backslash_after_high_byte(text) or text:find("\r", 1, true) and text:find "\r[^\n]"
  local found, start = {}, is_suspect and text:find "[/\"']" or nil
  while start do
    local mark = text:sub(start, start)
    local stop, kind
    if text:find("^//", start) then
      stop, kind = follow_comment(text, start)
    else
      stop = ENDS[mark](text, start) or start + 1
      local literal = mark == '"' and text:sub(start - 1, start - 1) ~= "R" and text:sub(start, stop - 1)
        or ""
      kind = not utf8.len(literal) and literal:find "[\128-\255]\\" and "escape" or nil
    end
    if kind and not found[kind] then
      found[kind] = select(2, text:sub(1, (kind == "escape" and start or stop) - 1):gsub("\n", "")) + 1
    end
    start = (not kind or kind == "escape") and text:find("[/\"']", stop) or nil
  end
  return found
end

local STEPS = { ["("] = 1, ["["] = 1, ["{"] = 1, [")"] = -1, ["]"] = -1, ["}"] = -1 }

--- What is nested deeper than `most`, if anything is. Angle brackets count only in pairs within a statement,
--- because they are operators too.
---@param text string
---@param most integer
---@return "brackets"|"templates"|nil
function code.too_deep(text, most)
  if select(2, text:gsub("[(%[{<]", "%0", most + 1)) <= most then
    return nil
  end
  local depth, heights, open = 0, {}, 0 -- for each open "<", how deep the pairs in it go
  for mark in code.strip(text):gmatch "[][(){}<>;]" do
    depth = math.max(depth + (STEPS[mark] or 0), 0)
    if depth > most then
      return "brackets"
    elseif mark == "<" then
      open, heights[open + 1] = open + 1, 0
    elseif mark == ">" and open > 0 then
      if heights[open] >= most then
        return "templates"
      end
      open, heights[open - 1] = open - 1, math.max(heights[open - 1] or 0, heights[open] + 1)
    elseif mark == ";" then
      open = 0
    end
  end
end

return code
