--- The versions of what a result was obtained with.

local core = require "cudalab.core"

local software = {}

--- NVIDIA's libraries mostly carry their full version in their file's name.
---@param path? string
---@return string?
function software.version_of(path)
  return path and path:match "%.so%.(%d+%.[%d.]+)$"
end

--- Some packages leave it out of NVRTC's name, but its companion always has the release in its own.
---@return string?
function software.toolkit()
  local path = core.toolkit_library "libnvrtc"
  local version = software.version_of(path)
  if path and not version then
    local pattern = "^libnvrtc%-builtins%.so%.(" .. path:match "%d*$" .. "%.%d+)$"
    for _, name in ipairs(core.list_folder(path:match "^.*/")) do
      local release = name:match(pattern)
      version = release and (not version or #release > #version or release > version) and release or version
    end
  end
  return version
end

local toolkit, driver

---@param simulated boolean
---@return cudalab.Software
function software.describe(simulated)
  toolkit = toolkit or software.toolkit()
  driver = driver or not simulated and software.version_of(core.driver_library()) or nil
  return { cudalab = core.version, toolkit = toolkit, driver = not simulated and driver or nil }
end

return software
