--- Reads nvdisasm's listing: the instructions of each function, and which one a stalled instruction waits for.

local listing = {}

---@class cudalab.Instruction
---@field offset integer
---@field text string
---@field file? string
---@field line? integer
---@field inlined_at? { file: string, line: integer }[] the calls that brought it here, innermost first

--- The opcodes whose results arrive late, by the reason that a warp then gives for waiting.
local LATE = {
  long_scoreboard = " LDG LD LDL ATOM ATOMG TEX TLD TLD4 TXD SULD ",
  short_scoreboard = " LDS LDSM ATOMS MUFU SHFL S2R LDC F2F F2I I2F POPC FLO BREV ",
}

---@param text string
---@return table<string, cudalab.Instruction[]> by symbol
function listing.parse(text)
  local functions, code, places, fresh = {}, {}, {}, true
  for row in text:gmatch "[^\n]+" do
    local file, line = row:match '^%s*//## File "(.-)", line (%d+)'
    local offset, body = row:match "^%s*/%*(%x+)%*/%s+(.-)%s*;"
    local symbol = row:match "^%.text%.(.+):$"
    if symbol then
      code, places = {}, {}
      functions[symbol] = code
    elseif file then
      places, fresh = fresh and {} or places, false
      places[#places + 1] = { file = file, line = math.tointeger(line) }
    elseif offset then
      local own = places[1] or {}
      code[#code + 1] = { offset = tonumber(offset, 16), text = body, file = own.file, line = own.line }
      code[#code].inlined_at, fresh = places[2] and table.move(places, 2, #places, 1, {}), true
    end
  end
  return functions
end

--- An instruction's opcode, the registers that it writes, and those that it reads.
---@param text string
---@return string
---@return table<integer, true> written
---@return table<integer, true> read
local function dissect(text)
  local opcode, modifiers, operands = text:gsub("^@%S+%s+", ""):match "^([%w_]+)(%S*)%s*(.*)"
  local result, rest = operands:gsub("^U?P[T%d], ", ""):match "^R(%d+)[%w.]*,?(.*)"
  local written, read = {}, {}
  local width = modifiers:find "%.128" and 4 or (modifiers:find "%.64" or modifiers:find "%.WIDE") and 2 or 1
  for register = 0, result and width - 1 or -1 do
    written[math.tointeger(result + register)] = true
  end
  for register, suffix in (rest or operands):gmatch "%f[%w]R(%d+)(%.?%d*)" do
    read[math.tointeger(register)] = true
    read[math.tointeger(register + 1)] = suffix == ".64" or read[math.tointeger(register + 1)]
  end
  return opcode, written, read
end

--- The nearest earlier instruction that writes one of this one's registers, and is slow in that way. Going back
--- past the first instruction wraps round, for a value from the last turn of a loop.
---@param code cudalab.Instruction[]
---@param position integer
---@param reason? string
---@return cudalab.Instruction?
function listing.awaited(code, position, reason)
  local late = LATE[reason]
  local _, _, needed = dissect(code[position].text)
  for back = 1, late and #code or 0 do
    local earlier = code[(position - back - 1) % #code + 1]
    local opcode, written = dissect(earlier.text)
    for register in pairs(written) do
      if needed[register] and late:find(" " .. opcode .. " ", 1, true) then
        return earlier
      end
      needed[register] = earlier.text:find "^@" and needed[register] or nil
    end
    if not next(needed) then
      return nil
    end
  end
end

return listing
