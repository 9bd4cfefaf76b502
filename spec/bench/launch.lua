-- The host's time to issue one launch from Lua, beside a C loop.
-- Batches are short enough never to fill the queue.
local core = require "cudalab.core"
local lab = require "cudalab"
local process = require "spec.support.process"
local reference = require "spec.support.reference"
local statistics = require "cudalab.analyze.statistics"

local LAUNCHES, ROUNDS = 500, 201

package.cpath = process.build .. "/bench/?.so;" .. package.cpath
local baseline = require "launch_module"
local launch = reference.tiny_add()
baseline.prepare(launch.kernel.module.cubin, launch.kernel.symbol)

local function report(label)
  local from_c, from_lua = {}, {}
  for round = 1, ROUNDS do
    from_c[round] = baseline.issue(LAUNCHES) / LAUNCHES
    local start = core.now()
    for _ = 1, LAUNCHES do
      launch()
    end
    from_lua[round] = (core.now() - start) / LAUNCHES
    lab.sync()
  end
  local c, lua = statistics.median(from_c), statistics.median(from_lua)
  print(("%-16s Lua %.2f µs, C %.2f µs: %.3f× (target 1.05×)"):format(label, 1e6 * lua, 1e6 * c, lua / c))
end

report "fresh"
lab.profile(launch)
report "after a profile"
lab.trace(launch)
report "after a trace"
