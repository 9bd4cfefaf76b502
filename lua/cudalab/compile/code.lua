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
