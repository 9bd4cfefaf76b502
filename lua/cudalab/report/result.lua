--- Results: plain tables that print themselves.

local tables = require "cudalab.runtime.tables"

local result = {}

---@class cudalab.Result
---@field kind string
---@field device cudalab.DeviceInfo
---@field simulated boolean
---@field method? string
---@field notes string[]

local RENDERERS = {
  time = "cudalab.report.time",
  profile = "cudalab.report.profile",
  roofs = "cudalab.report.roofs",
  roofline = "cudalab.report.roofline",
  hotspots = "cudalab.report.hotspots",
  trace = "cudalab.report.trace",
  compare = "cudalab.report.experiment",
  sweep = "cudalab.report.experiment",
}

local RESULT = {
  __tostring = function(self)
    return require(RENDERERS[self.kind]).text(self)
  end,
}

local LIST = {
  __tostring = function(self)
    return table.concat(tables.map(self, tostring), "\n\n")
  end,
}

--- Makes `figures` a result.
---@param kind string
---@param info cudalab.DeviceInfo
---@param figures table
---@return any
function result.new(kind, info, figures)
  figures.kind, figures.device, figures.simulated = kind, tables.copy(info), info.simulated
  return setmetatable(figures, RESULT)
end

---@generic T: table
---@param results T
---@return T
function result.list(results)
  return setmetatable(results, LIST)
end

return result
