--- The configurations of a sweep.

local errors = require "cudalab.runtime.errors"
local format = require "cudalab.report.format"
local options = require "cudalab.runtime.options"
local tables = require "cudalab.runtime.tables"

local space = {}

--- An exhaustive sweep of more than this many would not end in a working day.
local MOST_POINTS, MOST_CONFIGURATIONS = 1e7, 1e5

---@param value any
---@return string
local function spell(value)
  if type(value) == "table" then
    return "{" .. table.concat(tables.map(value, spell), ",") .. "}"
  end
  return type(value) == "number" and format.exact(value) or tostring(value)
end

--- "block=256 unroll=4"
---@param params table
---@return string
function space.name(params)
  return table.concat(
    tables.map(tables.sorted_keys(params), function(key)
      return key .. "=" .. spell(params[key])
    end),
    " "
  )
end

--- A copy for the user's functions, which may change it.
---@param params table
---@return table
function space.view(params)
  local view = {}
  for key, value in pairs(params) do
    view[key] = value
  end
  return view
end

--- Every configuration that `where` allows. The names are sorted, and the last one changes fastest.
---@param axes any
---@param where? fun(params: table): any
---@return table[]
function space.list(axes, where)
  if type(axes) ~= "table" or next(axes) == nil then
    errors.raise "lab.sweep needs a space, such as { block = { 64, 128, 256 } }"
  end
  local names, size = tables.sorted_keys(axes), 1.0
  for _, name in ipairs(names) do
    options.typed(name, "each key of space", "string")
    size = size * #options.list(axes[name], "space." .. name)
    if size == 0 then
      errors.raise("space.%s has no values", name)
    end
  end
  if size > MOST_POINTS then
    errors.raise(
      "the space has %s points; a sweep takes at most %s",
      format.count(size),
      format.count(MOST_POINTS)
    )
  end
  local configurations = {}
  for point = 0, math.tointeger(size) - 1 do
    local params, rest = {}, point
    for axis = #names, 1, -1 do
      local values = axes[names[axis]]
      params[names[axis]], rest = values[rest % #values + 1], rest // #values
    end
    configurations[#configurations + 1] = (not where or where(space.view(params))) and params or nil
    if #configurations > MOST_CONFIGURATIONS then
      errors.raise(
        "a sweep takes at most %s configurations; narrow it with where",
        format.count(MOST_CONFIGURATIONS)
      )
    end
  end
  if #configurations == 0 then
    errors.raise "where allows no configuration of the space"
  end
  return configurations
end

return space
