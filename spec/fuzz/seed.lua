-- cudalab spec/fuzz/seed.lua NAME FOLDER: writes a target's seeds, and prints how long its inputs may be.

local core = require "cudalab.core"
local lab = require "cudalab"
local support = require "spec.fuzz.support"

local target, folder, count = require("spec.fuzz.targets." .. arg[1]), arg[2], 0

lab.messages(false)
lab.use "sim"
target.seeds(function(seed)
  if #seed <= target.longest then
    support.write(folder .. "/" .. core.digest(seed), seed)
    count = count + 1
  end
end)
assert(count > 0, "no seeds")
print(target.longest)
