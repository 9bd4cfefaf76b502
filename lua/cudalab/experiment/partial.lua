--- lab.partial

local core = require "cudalab.core"

local partial = {}

--- The rows of the last sweep, if an error or Ctrl-C stopped it.
---@return cudalab.Experiment?
function partial.run()
  return core.state.partial
end

return partial
