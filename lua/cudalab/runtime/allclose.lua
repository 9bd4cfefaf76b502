--- Compares an array with what it should hold.

local array = require "cudalab.runtime.array"
local core = require "cudalab.core"
local devices = require "cudalab.runtime.devices"
local errors = require "cudalab.runtime.errors"
local format = require "cudalab.report.format"
local options = require "cudalab.runtime.options"

local allclose = {}

--- By the type of the array under test. `atol` is a share of the largest expected magnitude.
local DEFAULTS = {
  double = { rtol = 1e-10, atol = 1e-12 },
  float = { rtol = 1e-4, atol = 1e-5 },
  half = { rtol = 4e-3, atol = 1e-3 },
  bfloat16 = { rtol = 3e-2, atol = 8e-3 },
}
local EXACT = { rtol = 0, atol = 0 }
local DIGITS = { double = 17, float = 9, half = 5, bfloat16 = 4 }

--- The type that holds the values whole: 64-bit integers do not fit a double.
---@param actual cudalab.Array
---@param values number[]
---@return string
local function type_for(actual, values)
  for _, value in ipairs(values) do
    if math.type(value) ~= "integer" then
      return "double"
    end
  end
  return actual.type == "uint64_t" and actual.type or "int64_t"
end

--- What is expected, as an array beside `actual`. One element stands for all.
---@param actual cudalab.Array
---@param expected any
---@return cudalab.Array expected
---@return cudalab.Array? temporary the same, where it was made here
function allclose.as_array(actual, expected)
  local device, memory = devices.of(actual), actual.memory == "device" and "device" or "pageable"
  local is_number, is_table = type(expected) == "number", type(expected) == "table"
  if not (is_number or is_table or core.kind(expected) == "array") then
    errors.raise("expected values are an array, a table or a number, got %s", errors.show(expected))
  end
  expected = is_table and options.list(expected, "the expected values") or expected
  if not is_number and #expected ~= #actual then
    errors.raise("the array has %d elements, but %d are expected", #actual, #expected)
  end
  local made
  if is_number or is_table then
    local values = is_number and { expected } or expected
    made = array.on(device, type_for(actual, values), values, memory)
  else
    core.check_same_device(actual, expected)
    if (expected.memory == "device") ~= (memory == "device") then
      made = array.on(device, expected.type, #expected, memory)
      core.sync(device.session)
      core.copy(made, expected)
    end
  end
  return made or expected, made
end

--- The tolerance in force, with the defaults filled in.
---@param actual cudalab.Array
---@param expected cudalab.Array
---@param given cudalab.Tolerance
---@return cudalab.Tolerance
function allclose.tolerance(actual, expected, given)
  local default = DEFAULTS[actual.type] or EXACT
  local atol = options.amount(given.atol, "atol")
  if not atol and default ~= EXACT then
    atol = default.atol * core.compare(expected, expected, 0, 0).largest_expected
  end
  return { rtol = options.amount(given.rtol, "rtol") or default.rtol, atol = atol or 0 }
end

---@param values cudalab.Array
---@param index integer
---@return string
local function show_element(values, index)
  local value = values[math.min(index, #values)]
  if math.type(value) == "integer" then
    return values.type == "uint64_t" and format.unsigned(value // 1) or tostring(value)
  end
  return values.type == "double" and format.exact(value)
    or format.number("%." .. DIGITS[values.type] .. "g", value)
end

---@param actual cudalab.Array
---@param expected cudalab.Array from `as_array`
---@param tolerance cudalab.Tolerance from `tolerance`
---@return string? difference nil where they agree
---@return number max_error
---@return integer mismatches
function allclose.difference(actual, expected, tolerance)
  local found = core.compare(actual, expected, tolerance.rtol, tolerance.atol)
  if not found.first then
    return nil, found.max_error, 0
  end
  local exact = tolerance.rtol == 0 and tolerance.atol == 0
  local difference = ("index %d is %s, expected %s; %s of %s elements differ%s"):format(
    found.first,
    show_element(actual, found.first),
    show_element(expected, found.first),
    format.count(found.mismatches),
    format.count(#actual),
    exact and "" or format.number(" (rtol %.3g, atol %.3g)", tolerance.rtol, tolerance.atol)
  )
  return difference, found.max_error, found.mismatches
end

---@param actual cudalab.Array
---@param expected cudalab.Array|number[]|number
---@param given? cudalab.Tolerance
---@return boolean
---@return string? difference
function allclose.test(actual, expected, given)
  array.check(actual, "allclose's first argument")
  given = options.check(given, "lab.allclose", { "rtol", "atol" })
  local values, temporary = allclose.as_array(actual, expected)
  local _ <close> = temporary
  local difference = allclose.difference(actual, values, allclose.tolerance(actual, values, given))
  if difference then
    return false, difference
  end
  return true
end

return allclose
