--- Matches the names that users write with the symbols of a compiled module, without asking the compiler.

local core = require "cudalab.core"
local errors = require "cudalab.runtime.errors"
local signature = require "cudalab.compile.signature"
local tables = require "cudalab.runtime.tables"

local names = {}

--- The symbol of each kernel, by the shortest name that tells it from the others.
---@param resources table<string, cudalab.Resources>
---@return table<string, string>
function names.of(resources)
  local uses, symbols = {}, {}
  for symbol in pairs(resources) do
    local name = signature.readable(symbol)
    uses[name] = (uses[name] or 0) + 1
  end
  for symbol in pairs(resources) do
    symbols[signature.readable(symbol, uses[signature.readable(symbol)] > 1)] = symbol
  end
  return symbols
end

--- A type as the demangler would spell it.
---@param written string
---@return string
local function respell(written)
  local text = written
    :gsub("__restrict_*", "")
    :gsub("%s+", " ")
    :gsub(" ?%* ?", "*")
    :gsub("%*const ?$", "*")
    :gsub(" $", "")
  return (
    text:gsub("^const ([^*]*)(%*?)", function(target, star)
      return star == "" and target or target .. " const*"
    end)
  )
end

---@param list string "(float *, int)"
---@return string[]
local function types_in(list)
  return tables.map(signature.split_list(list:sub(2, -2)), respell)
end

---@param name string
---@return string
local function comparable(name)
  return (name:gsub("(%f[%w_]%d+)[uUlL]+", "%1"):gsub("%s", ""):gsub("^::", ""))
end

---@param list string
---@return string
local function comparable_types(list)
  return table.concat(
    tables.map(types_in(list), function(spelling)
      return comparable((spelling:gsub("^[%w_ ]+", function(words)
        local base, consts = words:gsub(" const$", "")
        return (core.element_type(base) or base) .. ("const"):rep(consts)
      end)))
    end),
    ","
  )
end

--- The one symbol that the name means, if there is one. An `extern "C"` symbol fits any parameters.
---@param resources table<string, cudalab.Resources>
---@param name string
---@return string?
function names.find(resources, name)
  local base, list = signature.split(name)
  local found = tables.map(tables.sorted_keys(resources), function(symbol)
    local own, own_list = signature.split(signature.readable(symbol, true))
    local fits = not list or not own_list or comparable_types(list) == comparable_types(own_list)
    return (symbol == name or (comparable(own) == comparable(base) and fits)) and symbol or nil
  end)
  return #found == 1 and found[1] or nil
end

--- The parameters, as far as the symbol, the name and the sizes in the code tell them.
---@param kernel cudalab.Resources
---@param name string
---@return cudalab.Parameter[]
---@return boolean certain the compiler would say no more
function names.parameters(kernel, name)
  local _, mangled = signature.split(signature.readable(kernel.symbol, true))
  local list = mangled or select(2, signature.split(name))
  local types, certain = list and types_in(list), mangled ~= nil
  if types and #types ~= #kernel.slots then
    if not mangled then
      errors.raise("'%s' lists %d parameters, and its code takes %d", name, #types, #kernel.slots)
    end
    types, certain = nil, false
  end
  local parameters = tables.map(kernel.slots, function(slot, index)
    if not types then
      local is_float = slot.type == "f32" or slot.type == "f64"
      return is_float and signature.parameter(slot.size == 4 and "float" or "double", slot.size)
        or {
          type = slot.type and "." .. slot.type or slot.size .. " bytes",
          class = "untyped",
          size = slot.size,
          is_integer = (slot.type or ""):find "^[us]" ~= nil,
        }
    end
    local parameter = signature.parameter(types[index], slot.size)
    local size = parameter.class == "pointer" and 8
      or parameter.element and select(2, core.element_type(parameter.element))
    local is_float = parameter.element == "float" or parameter.element == "double"
    local mistyped = slot.type and slot.type:find "^[usf]" and is_float ~= (slot.type:find "^f" ~= nil)
    if not mangled and ((size and size ~= slot.size) or mistyped) then
      errors.raise(
        "'%s': parameter %d is %s in the code, which no %s is",
        name,
        index,
        mistyped and "." .. slot.type or slot.size .. " bytes",
        parameter.type
      )
    elseif parameter.class == "struct" and slot.type then
      parameter.class, certain = "enum", false
    end
    certain = certain
      and not (
        parameter.type:find "::"
        and kernel.symbol:find "I"
        and signature.readable(kernel.symbol):find "<"
      )
    return parameter
  end)
  return parameters, certain
end

return names
