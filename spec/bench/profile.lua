-- lab.profile beside Nsight Compute, as whole processes with warm caches: their times, and their figures.
local core = require "cudalab.core"
local lab = require "cudalab"
local process = require "spec.support.process"
local reference = require "spec.support.reference"

local ELAPSED, ACTIVE = ".avg.pct_of_peak_sustained_elapsed", ".avg.pct_of_peak_sustained_active"
local THIRTY = {}
for name in process.read_file("spec/bench/metrics.txt"):gmatch "%S+" do
  THIRTY[#THIRTY + 1] = name
end

local function sixty()
  local pair, launches = { reference.transpose_naive(), reference.transpose_padded() }, {}
  for index = 1, 60 do
    launches[index] = pair[index % 2 + 1]
  end
  return launches
end

local function eight()
  local launches = {}
  for index = 1, 8 do
    launches[index] = reference.cases[index].build()
  end
  return launches
end

if arg[1] then
  local launches = (arg[2] == "sixty" and sixty or eight)()
  if arg[1] == "profile" then
    assert(lab.profile(launches, { metrics = arg[2] == "sixty" and THIRTY or nil })[8].kernels[1])
  end
  for _, launch in ipairs(arg[1] == "launch" and launches or {}) do
    launch()
  end
  lab.sync()
  return
end

local function timed(command)
  local start = core.now()
  local result = process.run(command)
  assert(result.status == 0, result.stderr .. result.stdout)
  return core.now() - start, result.stdout
end

local function race(label, set, ...)
  local ours = { process.interpreter, arg[0], "profile", set }
  timed(ours)
  local times = { timed(ours), timed(ours), (timed(ours)) }
  local seconds = require("cudalab.analyze.statistics").median(times)
  local command = {
    "ncu",
    "--clock-control",
    "none",
    "--kernel-name",
    "regex:^(?!cudalab_)",
    "--csv",
    "--page",
    "raw",
    "--print-units",
    "base",
    ...,
  }
  table.move({ process.interpreter, arg[0], "launch", set }, 1, 4, #command + 1, command)
  local theirs, output = timed(command)
  print(("%s: cudalab %.2f s, ncu %.1f s: %.1f×"):format(label, seconds, theirs, theirs / seconds))
  return output
end

--- Each of ncu's metrics, and our figure for the same thing.
-- stylua: ignore
local FIGURES = {
  { "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum", function(k) return k.counts.global_load_sectors end },
  { "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum", function(k) return k.counts.global_load_requests end },
  { "memory_l1_wavefronts_shared", function(k) return k.shared_wavefronts end },
  { "memory_l1_wavefronts_shared_ideal", function(k) return k.counts.shared_wavefronts_ideal end },
  { "memory_l2_theoretical_sectors_global", function(k) return k.global_sectors end },
  { "launch__registers_per_thread", function(k) return k.registers end },
  { "sm__throughput" .. ELAPSED, function(k) return k.speed_of_light.sm end, share = true },
  { "gpu__compute_memory_throughput" .. ELAPSED, function(k) return k.speed_of_light.memory end,
    share = true },
  { "gpu__dram_throughput" .. ELAPSED, function(k) return k.speed_of_light.dram end, share = true },
  { "l1tex__throughput" .. ACTIVE, function(k) return k.utilization.l1 end, share = true },
  { "lts__throughput" .. ELAPSED, function(k) return k.utilization.l2 end, share = true },
  { "sm__warps_active" .. ACTIVE, function(k) return k.occupancy.achieved end, share = true },
  { "l1tex__t_sector_hit_rate.pct", function(k) return k.hit_rates.l1 end, share = true },
  { "lts__t_sector_hit_rate.pct", function(k) return k.hit_rates.l2 end, share = true },
}

race("30 metrics on 60 kernels (target 10×)", "sixty", "--metrics", table.concat(THIRTY, ","))
local rows = {}
for line in race("the full profile of 8 kernels", "eight", "--set", "full"):gmatch '\n("[^\n]*)' do
  rows[#rows + 1] = {}
  for cell in line:gmatch '"([^"]*)"' do
    table.insert(rows[#rows], cell)
  end
end
local columns, profiles = {}, lab.profile(eight())
for column, name in ipairs(rows[1]) do
  columns[name] = column
end
print "ours minus ncu's, for each reference kernel; percentages in points"
for _, figure in ipairs(FIGURES) do
  local cells = {}
  for index, profile in ipairs(profiles) do
    local theirs = tonumber(((rows[index + 2][columns[figure[1]]] or ""):gsub(",", "")))
    local ours = figure[2](profile.kernels[1]) * (figure.share and 100 or 1)
    cells[index] = theirs and (figure.share and "%6.1f" or "%6.0f"):format(ours - theirs) or "     ?"
  end
  print(table.concat(cells) .. "  " .. figure[1])
end
