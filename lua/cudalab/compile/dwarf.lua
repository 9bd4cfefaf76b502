--- Reads the debugging information in PTX, as a tree of entries.

local dwarf = {}

---@class cudalab.DebugEntry
---@field tag integer
---@field children cudalab.DebugEntry[]
---@field name? string
---@field type? integer the offset of another entry
---@field size? integer
---@field bit_size? integer
---@field bit_offset? integer from the most significant bit
---@field encoding? integer
---@field value? integer
---@field count? integer
---@field upper_bound? integer
---@field location? string|integer of a member
---@field declaration? integer

-- stylua: ignore
local ATTRIBUTES = {
  [0x03] = "name", [0x0B] = "size", [0x0C] = "bit_offset", [0x0D] = "bit_size", [0x1C] = "value",
  [0x2F] = "upper_bound", [0x37] = "count", [0x38] = "location", [0x3C] = "declaration", [0x3E] = "encoding",
  [0x49] = "type",
}
--- The forms that string.unpack can read.
-- stylua: ignore
local LAYOUTS = {
  [0x01] = "<i8", [0x03] = "<s2", [0x04] = "<s4", [0x05] = "<I2", [0x06] = "<I4", [0x07] = "<i8",
  [0x08] = "z", [0x0A] = "<s1", [0x0B] = "B", [0x0C] = "B", [0x0E] = "<I4", [0x10] = "<I4", [0x11] = "B",
  [0x12] = "<I2", [0x13] = "<I4", [0x14] = "<i8", [0x17] = "<I4",
}
local BLOCK, SIGNED, UNSIGNED, PRESENT = 0x09, 0x0D, 0x0F, 0x19
local UNIT_HEADER_BYTES = 11

--- Assembles the section's data directives. A label stands for no more than the offset behind it.
---@param ptx string
---@param name string
---@return string
local function section(ptx, name)
  local body = ptx:match("%.section%s+%." .. name .. "%s*(%b{})") or ""
  local parts = {}
  for bits, items in body:gmatch "%.b(%d+)[ \t]+([^\n/]*)" do
    local bytes = tonumber(bits) // 8
    for item in items:gmatch "[^,%s]+" do
      local value = math.tointeger(item) or math.tointeger(item:match "%+(%d+)$") or 0
      parts[#parts + 1] = ("<i8"):pack(value):sub(1, bytes)
    end
  end
  return table.concat(parts)
end

--- A LEB128 number.
---@param bytes string
---@param at integer
---@param signed? boolean
---@return integer value
---@return integer after
function dwarf.number(bytes, at, signed)
  local value, shift = 0, 0
  while true do
    local byte = bytes:byte(at)
    value, shift, at = value | (byte & 0x7F) << shift, shift + 7, at + 1
    if byte < 0x80 then
      return signed and byte & 0x40 ~= 0 and value | -1 << shift or value, at
    end
  end
end

---@param bytes string
---@return table<integer, table>
local function read_abbreviations(bytes)
  local abbreviations = {}
  local code, at = dwarf.number(bytes, 1)
  while code ~= 0 do
    local shape = {}
    shape.tag, at = dwarf.number(bytes, at)
    shape.has_children, at = bytes:byte(at) ~= 0, at + 1
    repeat
      local attribute, form
      attribute, at = dwarf.number(bytes, at)
      form, at = dwarf.number(bytes, at)
      shape[#shape + 1] = form ~= 0 and { key = ATTRIBUTES[attribute], form = form } or nil
    until form == 0
    abbreviations[code] = shape
    code, at = dwarf.number(bytes, at)
  end
  return abbreviations
end

---@param bytes string
---@param at integer
---@param form integer
---@return any value
---@return integer after
local function read_value(bytes, at, form)
  if form == SIGNED or form == UNSIGNED then
    return dwarf.number(bytes, at, form == SIGNED)
  elseif form == BLOCK then
    local length, start = dwarf.number(bytes, at)
    assert(length >= 0 and length <= #bytes, "a DWARF block is too long")
    return bytes:sub(start, start + length - 1), start + length
  elseif form == PRESENT then
    return 1, at
  end
  return assert(LAYOUTS[form], "unknown DWARF form"):unpack(bytes, at)
end

--- The entries, by offset. It raises an error where it cannot read them.
---@param ptx string
---@return table<integer, cudalab.DebugEntry>
function dwarf.entries(ptx)
  local bytes, abbreviations = section(ptx, "debug_info"), read_abbreviations(section(ptx, "debug_abbrev"))
  local entries, parents, at = {}, { { children = {} } }, UNIT_HEADER_BYTES + 1
  repeat
    local offset, code, after = at - 1, dwarf.number(bytes, at)
    at = after
    if code == 0 then
      parents[#parents] = nil
    else
      local shape = abbreviations[code]
      local entry = { tag = shape.tag, children = {} }
      for _, attribute in ipairs(shape) do
        local value
        value, at = read_value(bytes, at, attribute.form)
        if attribute.key then
          entry[attribute.key] = value
        end
      end
      entries[offset] = entry
      table.insert(parents[#parents].children, entry)
      parents[#parents + 1] = shape.has_children and entry or nil
    end
  until #parents <= 1 or at > #bytes
  return entries
end

return dwarf
