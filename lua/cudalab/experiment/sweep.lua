--- lab.sweep

local contest = require "cudalab.experiment.contest"
local devices = require "cudalab.runtime.devices"
local errors = require "cudalab.runtime.errors"
local options = require "cudalab.runtime.options"
local roofline = require "cudalab.measure.roofline"
local space = require "cudalab.experiment.space"
local tables = require "cudalab.runtime.tables"
local work = require "cudalab.runtime.work"

local sweep = {}

--- The baseline has no configuration, so of the declared amounts only plain numbers hold for it.
---@param given table
---@return cudalab.Entrant
local function baseline_entrant(given)
  local baseline, plain = work.check(given.baseline, "a sweep's baseline"), {}
  for _, name in ipairs { "flops", "bytes", "precision" } do
    plain[name] = type(given[name]) ~= "function" and given[name] or nil
  end
  return {
    row = { name = "baseline" },
    build = function()
      return baseline
    end,
    declared = roofline.declared(plain),
    is_baseline = true,
    unranked = true,
  }
end

---@param given table
---@return cudalab.Experiment
function sweep.run(given)
  given = options.check(given, "lab.sweep", contest.KEYS, { "space", "where", "build", "search" })
  options.choice(given.search, "search", { "exhaustive" })
  if type(given.build) ~= "function" then
    errors.raise(
      "lab.sweep needs build, a function from a configuration to work; got %s",
      errors.show(given.build)
    )
  end
  local entrants = tables.map(
    space.list(given.space, options.typed(given.where, "where", "function")),
    function(params)
      local name = space.name(params)
      return {
        row = { name = name, params = params },
        build = function()
          return work.check(given.build(space.view(params)), ("what build returns for %s"):format(name))
        end,
        declared = roofline.declared(given, space.view(params)),
      }
    end
  )
  if given.baseline ~= nil then
    table.insert(entrants, 1, baseline_entrant(given))
  end
  return contest.run(
    "sweep",
    given.baseline and work.device(given.baseline) or devices.current(),
    entrants,
    given
  )
end

return sweep
