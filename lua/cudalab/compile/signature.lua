--- Asks the compiler for a kernel's symbol and parameters, and reads its answer.
---
--- The kernel's type goes into a variable template, with each parameter's size. The mangled name of that
--- instance spells them all, for an `extern "C"` kernel too.

local core = require "cudalab.core"
local errors = require "cudalab.runtime.errors"
local tables = require "cudalab.runtime.tables"

local signature = {}

--- Goes ahead of the source. Its names are reserved ones, which no user's macro may touch.
signature.PRELUDE = [[
template <class __F, unsigned long long... __N> __device__ char __cudalab_signature;
template <class __F> struct __cudalab_of;
template <class... __A> struct __cudalab_of<void (*)(__A...)> {
  static constexpr char *__address =
      &__cudalab_signature<void(__A...), (sizeof(__A) * 2 + __is_enum(__A))...>;
};
]]

---@class cudalab.Parameter
---@field type string as C++ spells it
---@field class "number"|"bool"|"enum"|"pointer"|"struct"
---@field size integer
---@field element string a number's type
---@field const boolean a pointer's target is read-only
---@field elements? table<string, true> the types of array that a pointer takes; nil for any
---@field alignment integer that a pointer's target needs

--- The element of each family of CUDA's vector types: float4, uchar2.
-- stylua: ignore
local VECTORS = {
  char = "int8_t", uchar = "uint8_t", short = "int16_t", ushort = "uint16_t", int = "int", uint = "unsigned",
  long = "int64_t", ulong = "uint64_t", longlong = "int64_t", ulonglong = "uint64_t",
  float = "float", double = "double", __half = "half", __nv_bfloat16 = "bfloat16",
}
local WIDEST_LOAD = 16

--- Splits "scale(float *, int)" into "scale" and "(float *, int)".
---@param name string
---@return string base
---@return string? parameters
function signature.split(name)
  local reversed = name:reverse():match "^%s*(%b)()"
  if not reversed then
    return name
  end
  local parameters = reversed:reverse()
  return name:gsub("%s+$", ""):sub(1, -#parameters - 1), parameters
end

--- A symbol as a user would name it: without the return type, and with parameters only on request.
---@param symbol string
---@param with_parameters? boolean
---@return string
function signature.readable(symbol, with_parameters)
  local name = core
    .demangle(symbol)
    :gsub("^void ", "")
    :gsub("_INTERNAL_[%w_]+::", "")
    :gsub("%(anonymous namespace%)::", "")
  return with_parameters and name or (signature.split(name))
end

--- The two name expressions whose lowered names give the kernel's symbol and its signature.
---@param name string
---@return string[]
function signature.expressions(name)
  local base, parameters = signature.split(name)
  local address = parameters and ("static_cast<void (*)%s>(&%s)"):format(parameters, base) or "&" .. base
  return { address, ("__cudalab_of<decltype(%s)>::__address"):format(address) }
end

--- Splits at the commas that no bracket encloses.
---@param list string
---@return string[]
local function split_list(list)
  local items, depth, start = {}, 0, 1
  for position, mark in (list .. ","):gmatch "()([<>()%[%],])" do
    depth = depth + (mark:find "[<(%[]" and 1 or mark == "," and 0 or -1)
    if mark == "," and depth == 0 and position > start then
      items[#items + 1], start = list:sub(start, position - 1):match "^%s*(.-)%s*$", position + 1
    end
  end
  return items
end

---@param target string without qualifiers
---@return table<string, true>? elements
---@return integer alignment
local function arrays_for(target)
  if target == "char" or target == "bool" then
    return { int8_t = true, uint8_t = true }, 1
  end
  local element, size = core.element_type(target)
  if element then
    return { [element] = true }, size
  end
  local family, lanes = target:gsub("_%d+a$", ""):match "^(.-)([1-4])$"
  if not VECTORS[family] then
    return nil, 1
  end
  element, size = core.element_type(VECTORS[family])
  return { [element] = true }, lanes == "3" and size or math.min(size * lanes, WIDEST_LOAD)
end

---@param spelling string the demangler's: "float const*"
---@param code integer twice the size, and one more for an enum
---@return cudalab.Parameter
local function parameter_of(spelling, code)
  local parameter = { type = spelling, size = code // 2 }
  local target = spelling:match "^(.*)%*$" or spelling:match "^(.-) %(%*%) %["
  if target then
    local plain = target:gsub(" volatile$", ""):gsub(" const$", "")
    parameter.class, parameter.const = "pointer", target:gsub(" volatile$", "") ~= plain
    parameter.elements, parameter.alignment = arrays_for(plain)
    parameter.type = spelling:gsub("^([^*]-) const%f[^%w_]([^<>]*)$", "const %1%2"):gsub("([%w_>])%*", "%1 *")
  elseif code % 2 == 1 then
    parameter.class = "enum"
  elseif spelling == "bool" then
    parameter.class = "bool"
  else
    parameter.element = core.element_type(spelling)
    parameter.class = parameter.element and "number" or "struct"
  end
  return parameter --[[@as cudalab.Parameter]]
end

---@param lowered string the second expression's lowered name
---@return cudalab.Parameter[]
function signature.parse(lowered)
  local types, codes = core.demangle(lowered):match "__cudalab_signature<void (%b())(.*)>$"
  if not types then
    errors.raise "cannot read the kernel's signature; cudalab needs libstdc++.so.6 for C++ names"
  end
  local next_code = codes:gmatch "%d+"
  return tables.map(split_list(types:sub(2, -2)), function(spelling)
    return parameter_of(spelling, math.tointeger(next_code()) or 0)
  end)
end

return signature
