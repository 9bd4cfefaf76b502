--- Converts Lua values to the bytes of a kernel's parameters.

local core = require "cudalab.core"
local errors = require "cudalab.runtime.errors"
local options = require "cudalab.runtime.options"

local arguments = {}

--- Each returns the bytes, or nil and what is wrong with the value.
---@type table<string, fun(parameter: cudalab.Parameter, value: any): string?, string?>
local PACKERS = {}

---@param value any
---@return string
local function describe(value)
  return core.kind(value) == "array" and "an array of " .. value.type or errors.show(value)
end

---@param element_type string
---@param value any
---@return string?, string?
local function pack_number(element_type, value)
  if type(value) ~= "number" then
    return nil, describe(value)
  end
  local bits, problem = core.to_bits(element_type, value)
  if element_type == "uint64_t" and value < 0 then
    bits, problem = nil, "is negative"
  end
  if not bits then
    return nil, ("%s, which %s"):format(describe(value), problem)
  end
  return ("<i8"):pack(bits):sub(1, (select(2, core.element_type(element_type))))
end

function PACKERS.number(parameter, value)
  return pack_number(parameter.element, value)
end

function PACKERS.bool(_, value)
  if value == true or value == 1 then
    return "\1"
  end
  return (value == false or value == 0) and "\0" or nil, describe(value)
end

--- Its underlying type is known by size alone.
function PACKERS.enum(parameter, value)
  local signed = type(value) == "number" and value < 0
  return pack_number(("%sint%d_t"):format(signed and "" or "u", 8 * parameter.size), value)
end

function PACKERS.pointer(parameter, value)
  if value == false then
    return ("<i8"):pack(0)
  elseif core.kind(value) ~= "array" or (parameter.elements and not parameter.elements[value.type]) then
    return nil, describe(value)
  elseif value.memory == "pageable" then
    return nil, "an array in pageable memory, which a kernel cannot reach; use device or pinned memory"
  end
  local address = core.extent(value)
  if address % parameter.alignment ~= 0 then
    return nil, ("a view that does not start on a multiple of %d bytes"):format(parameter.alignment)
  end
  return ("<i8"):pack(address)
end

function PACKERS.struct(parameter, value)
  if type(value) == "string" and #value == parameter.size then
    return value
  end
  local found = type(value) == "string" and ("%d bytes"):format(#value) or describe(value)
  return nil, ("%s; pass its %d bytes, from string.pack"):format(found, parameter.size)
end

---@param kernel cudalab.Kernel
---@param values any
---@return string[] packed
---@return table<cudalab.Array, "read"|"write"> uses
function arguments.pack(kernel, values)
  local parameters, count = kernel.signature, 0
  for key in pairs(options.typed(values, "args", "table") or {}) do
    count = math.max(count, math.type(key) == "integer" and key or #options.list(values, "args"))
  end
  if count ~= #parameters then
    errors.raise(
      "%s takes %d argument%s (%s), got %d",
      kernel.name,
      #parameters,
      #parameters == 1 and "" or "s",
      table.concat(kernel.parameters, ", "),
      count
    )
  end
  local packed, uses = {}, {}
  for index, parameter in ipairs(parameters) do
    local value = values[index]
    local bytes, problem = PACKERS[parameter.class](parameter, value)
    if not bytes then
      errors.raise("%s: argument %d is '%s', got %s", kernel.name, index, parameter.type, problem)
    end
    packed[index] = bytes
    if core.kind(value) == "array" and uses[value] ~= "write" then
      uses[value] = parameter.const and "read" or "write"
    end
  end
  return packed, uses
end

return arguments
