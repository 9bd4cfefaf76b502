-- Returns the function that spec/fuzz/lua.c calls with each input. A target raises an error for a finding.
-- The first input for each place in the code is kept, and the run goes on.

local core = require "cudalab.core"
local lab = require "cudalab"
local support = require "spec.fuzz.support"

local target, seen = require("spec.fuzz.targets." .. os.getenv "FUZZ_TARGET"), {}

lab.messages(function() end)
lab.use "sim"

return function(input)
  local passed, failure = xpcall(target.run, debug.traceback, input)
  local place = not passed and (failure:match "[%w_/]+%.lua:%d+:" or failure)
  if place and not seen[place] then
    seen[place] = true
    local path = ("%s/findings/lua-%s"):format(os.getenv "FUZZ_FOLDER", core.digest(place))
    support.write(path, input)
    io.stderr:write("finding: ", path, ": ", failure, "\n")
  end
end
