--- Numbers and tables as text. The decimal mark is a point in every locale.

local format = {}

--- `string.format` for a template whose conversions are numbers.
---@param template string
---@param ... number
---@return string
function format.number(template, ...)
  local values, index = { ... }, 0
  return (
    template:gsub("%%[%d.+]*[dfg%%]", function(conversion)
      if conversion == "%%" then
        return "%"
      end
      index = index + 1
      return (conversion:format(values[index]):gsub("[^%w+-]+", "."):gsub("^%-nan", "nan"))
    end)
  )
end

--- The fewest digits that read back as the same number.
---@param value number
---@return string
function format.exact(value)
  if math.type(value) == "integer" then
    return tostring(value)
  end
  for digits = 15, 16 do
    local text = format.number("%." .. digits .. "g", value)
    if tonumber(text) == value then
      return text
    end
  end
  return format.number("%.17g", value)
end

--- An integer's 64 bits, read as unsigned.
---@param value integer
---@return string
function format.unsigned(value)
  local tens = (value >> 1) // 5
  return (tens > 0 and tens or "") .. (value - tens * 10)
end

--- 16,252,928
---@param value number
---@return string
function format.count(value)
  return (format.number("%.0f", value):reverse():gsub("(%d%d%d)", "%1,"):reverse():gsub("^(%-?),", "%1"))
end

--- Three significant digits, without an exponent.
---@param value number
---@return string
function format.short(value)
  if value >= 999.5 then
    return format.count(value)
  end
  local decimals = value >= 99.95 and 0 or value >= 9.995 and 1 or (value >= 0.9995 or value == 0) and 2
  return format.number("%." .. (decimals or math.min(2 - math.floor(math.log(value, 10)), 9)) .. "f", value)
end

---@param value number
---@param units { [1]: number, [2]: string }[] from the largest down
---@return string
local function scaled(value, units)
  local index = 1
  while index < #units and value < units[index][1] * 0.9995 do
    index = index + 1
  end
  return format.short(value / units[index][1]) .. " " .. units[index][2]
end

---@param value number
---@return string
function format.seconds(value)
  return scaled(value, { { 1, "s" }, { 1e-3, "ms" }, { 1e-6, "µs" } })
end

---@param value number
---@return string
function format.bytes(value)
  return value < 1000 and format.count(value) .. " B"
    or scaled(value, { { 1e9, "GB" }, { 1e6, "MB" }, { 1e3, "kB" } })
end

---@param value number in bytes per second
---@return string
function format.bandwidth(value)
  return scaled(value, { { 1e9, "GB/s" }, { 1e6, "MB/s" } })
end

---@param value number in FLOPs per second
---@return string
function format.flop_rate(value)
  return scaled(value, { { 1e12, "TFLOP/s" }, { 1e9, "GFLOP/s" }, { 1e6, "MFLOP/s" } })
end

---@param share number
---@return string
function format.percent(share)
  return format.number("%.0f%%", 100 * share)
end

--- The text with U+FFFD for each byte that is no UTF-8.
---@param text string
---@return string
function format.utf8(text)
  local pieces, from = {}, 1
  while true do
    local _, invalid = utf8.len(text, from)
    pieces[#pieces + 1] = text:sub(from, invalid and invalid - 1)
    if not invalid then
      return table.concat(pieces, "\u{FFFD}")
    end
    from = invalid + 1
  end
end

--- "transpose.cu:14"
---@param file string
---@param line integer
---@return string
function format.place(file, line)
  return file:match "[^/]*$" .. ":" .. line
end

---@param text string
---@return integer
local function width_of(text)
  return utf8.len(text) or #text
end

--- Aligns rows of cells. A column that is empty below its heading is left out.
---@param rows string[][]
---@param alignment string "l" or "r" for each column
---@param has_heading? boolean
---@return string
function format.table(rows, alignment, has_heading)
  local widths, used = {}, {}
  for index, row in ipairs(rows) do
    for column, cell in ipairs(row) do
      widths[column] = math.max(widths[column] or 0, width_of(cell))
      used[column] = used[column] or (cell ~= "" and not (has_heading and index == 1))
    end
  end
  local lines = {}
  for index, row in ipairs(rows) do
    local cells = {}
    for column, cell in ipairs(row) do
      local padding = (" "):rep(widths[column] - width_of(cell))
      if used[column] then
        cells[#cells + 1] = alignment:sub(column, column) == "r" and padding .. cell or cell .. padding
      end
    end
    lines[index] = table.concat(cells, "   "):gsub(" +$", "")
  end
  return table.concat(lines, "\n")
end

return format
