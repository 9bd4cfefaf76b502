--- The versions of what a result was obtained with.

local core = require "cudalab.core"

local software = {}

---@class cudalab.Software
---@field cudalab string
---@field toolkit? string that of its NVRTC: "13.0.88"
---@field driver? string "580.65.06"; never on a simulated device

--- NVIDIA's libraries carry their full version in their file's name.
---@param path? string
---@return string?
function software.version_of(path)
  return path and path:match "%.so%.(%d+%.[%d.]+)$"
end

local toolkit, driver

---@param simulated boolean
---@return cudalab.Software
function software.describe(simulated)
  toolkit = toolkit or software.version_of((core.toolkit_library "libnvrtc"))
  driver = driver or not simulated and software.version_of(core.driver_library()) or nil
  return { cudalab = core.version, toolkit = toolkit, driver = not simulated and driver or nil }
end

return software
