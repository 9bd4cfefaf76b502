-- Records what the current device makes of the conformance cases: cudalab spec/conformance/record.lua OUTPUT_PATH
-- A line has a case's name, the hashes of its output and its counts.
local lab = require "cudalab"
local cases = dofile((arg[0]:match("^(.*)/") or ".") .. "/cases.lua")

local BATCH = 128

local file <close> = assert(io.open(assert(arg[1], "usage: record.lua OUTPUT_PATH"), "w"))
local bench, rows = cases.new_bench(), {}

local function attempt(name, action)
  local ok, message = pcall(action)
  if not ok then
    io.stderr:write(name, ": ", tostring(message), "\n")
  end
end

for _, case in ipairs(cases.all) do
  attempt(case.name, function()
    local launch = bench:bind(case)
    rows[#rows + 1] = { name = case.name, launch = launch, hashes = bench:hash_output(launch), counts = "-" }
  end)
end

file:write("# ", lab.device().name, ": case, output, ", table.concat(cases.COUNTS, ","), "\n")
for first = 1, #rows, BATCH do
  local batch, launches = table.move(rows, first, math.min(first + BATCH - 1, #rows), 1, {}), {}
  for i, row in ipairs(batch) do
    launches[i] = row.launch
  end
  attempt("profiling from " .. batch[1].name, function()
    for i, profile in ipairs(lab.profile(launches)) do
      batch[i].counts = cases.format_counts(profile)
    end
  end)
  for _, row in ipairs(batch) do
    file:write(row.name, " ", row.hashes, " ", row.counts, "\n")
  end
  file:flush()
end
