--- Selects the stand-in for a GPU and its libraries, which spec/faults/stand_in/control.h describes.

local process = require "spec.support.process"

local stand_in = {}

--- A toolkit with the real compilers and headers. Its lib64 has libcuda.so, to link against.
stand_in.toolkit = process.build .. "/stand-in"

--- The environment for a child process, with `more` on top. The cache is apart, as its roofs are made up.
---@param more? table<string, string|number|false>
---@return table<string, string|number|false>
function stand_in.env(more)
  local outer = os.getenv "LD_LIBRARY_PATH"
  local env = {
    CUDA_HOME = stand_in.toolkit,
    LD_LIBRARY_PATH = stand_in.toolkit .. "/lib64" .. (outer and ":" .. outer or ""),
    CUDALAB_DEVICE = "gpu",
    CUDALAB_CACHE = stand_in.toolkit .. "/cache",
    STAND_IN_STRICT = 1,
  }
  for name, value in pairs(more or {}) do
    env[name] = value
  end
  return env
end

return stand_in
