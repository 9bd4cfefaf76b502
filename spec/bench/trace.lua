-- A million launches in one trace, and what tracing leaves behind.
local analysis = require "cudalab.analyze.trace"
local core = require "cudalab.core"
local lab = require "cudalab"
local process = require "spec.support.process"
local reference = require "spec.support.reference"
local trace = require "cudalab.measure.trace"

local launch = reference.tiny_add()
local function loop(count)
  return function()
    for _ = 1, count do
      launch()
    end
  end
end

local function resident(field)
  return 1024 * process.read_file("/proc/self/status"):match(field .. ":%s*(%d+)")
end

local ten_thousand = loop(10000)
local graph = lab.graph(ten_thousand)
local function report(label)
  local times = lab.time({ ten_thousand, graph }, { cache = "warm", restore = false })
  print(
    ("%-7s 10,000 launches %.2f ms, as a graph %.2f ms"):format(
      label,
      1e3 * times[1].median,
      1e3 * times[2].median
    )
  )
end

report "before"
for name, work in pairs { launches = ten_thousand, graph = graph } do
  local traced = lab.trace(work)
  print(
    ("traced  %s %.2f ms, %.2f ms without tracing's share: %s"):format(
      name,
      1e3 * traced.duration,
      1e3 * (traced.duration - traced.tracing),
      traced.verdict
    )
  )
end

collectgarbage()
local heap, rss, finished = collectgarbage "count", resident "VmRSS", nil
local recording = trace.record(function()
  loop(1000000)()
  finished = core.now()
end)
local million = analysis.of(recording, false)
local seconds, peak = core.now() - finished, resident "VmHWM"
collectgarbage()
local records = #million.events
print(
  ("a million launches: %d kernels, %d dropped; summarised %.2f s after the last (target 2 s)"):format(
    million.kernels[1].count,
    million.dropped,
    seconds
  )
)
print(
  ("for each of %d records, %.0f bytes kept and %.0f at the peak (target 200)"):format(
    records,
    1024 * (collectgarbage "count" - heap) / records,
    (peak - rss) / records
  )
)
report "after"
