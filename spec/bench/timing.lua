-- lab.time beside Nsight Compute's duration, where `ncu` is on the path, for the reference kernels.
local lab = require "cudalab"
local process = require "spec.support.process"
local reference = require "spec.support.reference"
local statistics = require "cudalab.analyze.statistics"

local NCU_RUNS = 5

if arg[1] == "under-ncu" then
  for _, case in ipairs(reference.cases) do
    local launch = case.build()
    for _ = 1, NCU_RUNS do
      launch()
    end
    lab.sync()
    collectgarbage()
  end
  return
end

-- stylua: ignore
local ncu = process.run {
  "ncu", "--clock-control", "none", "--cache-control", "all", "--metrics", "gpu__time_duration.sum", "--csv",
  "--print-units", "base", process.interpreter, arg[0], "under-ncu",
}
local durations = {}
for line in ncu.stdout:gmatch "[^\n]+" do
  local nanoseconds = not line:find "cudalab_" and line:match '"gpu__time_duration.sum","[^"]*","([%d,.]+)"'
  durations[#durations + 1] = nanoseconds and 1e-9 * nanoseconds:gsub(",", "") or nil
end

print(("%-18s %12s %12s %8s"):format("kernel", "lab.time, µs", "ncu, µs", "ratio"))
for index, case in ipairs(reference.cases) do
  local median, beside = lab.time(case.build()).median, ""
  if #durations == NCU_RUNS * #reference.cases then
    local theirs =
      statistics.median(table.move(durations, (index - 1) * NCU_RUNS + 1, index * NCU_RUNS, 1, {}))
    beside = ("%11.2f %8.3f"):format(1e6 * theirs, median / theirs)
  end
  print(("%-18s %11.2f %s"):format(case.name, 1e6 * median, beside))
  collectgarbage()
end
print "targets: within 3% of ncu above 40 µs; tiny_add under 1.5 µs"
