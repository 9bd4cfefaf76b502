--- The floats of 8 bits in <cuda_fp8.h>, as arguments.

local fp8 = {}

--- `largest` is the last finite pattern. e4m3 has no infinity.
local FORMATS = {
  e4m3 = { fraction_bits = 3, least_exponent = -6, largest = 0x7E },
  e5m2 = { fraction_bits = 2, least_exponent = -14, largest = 0x7B, infinity = 0x7C },
}
local NAN, SIGN = 0x7F, 0x80

--- One lane of the type, where that is an fp8 or a vector of them.
---@param spelling string
---@return cudalab.Parameter?
function fp8.lane_of(spelling)
  local name = spelling:match "^__nv_fp8x?[24]?_(e%dm%d)$"
  return FORMATS[name] and { type = "__nv_fp8_" .. name, class = "struct", size = 1 } or nil
end

--- Rounds to the nearest, and a tie to the even one.
---@param name string "e4m3" or "e5m2"
---@param number number
---@return string? byte
---@return string? problem
function fp8.encode(name, number)
  local format, size = FORMATS[name], math.abs(number + 0.0)
  if number ~= number then
    return string.char(NAN)
  end
  local double = ("<i8"):unpack(("<d"):pack(number))
  local exponent = math.max((double >> 52 & 0x7FF) - 1023, format.least_exponent)
  local steps = size / 2.0 ^ (exponent - format.fraction_bits)
  local rounded = steps % 2 == 0.5 and steps // 1 or steps // 1 + (steps % 1 >= 0.5 and 1 or 0)
  local bits = (exponent - format.least_exponent << format.fraction_bits) + rounded
  if size == math.huge and format.infinity then
    bits = format.infinity
  elseif size == math.huge or bits > format.largest then
    return nil, "is out of range"
  end
  return string.char(bits // 1 | (double < 0 and SIGN or 0))
end

return fp8
