--- From samples to a time, with what casts doubt on it.

local format = require "cudalab.report.format"
local statistics = require "cudalab.analyze.statistics"

local timing = {}

local THROTTLES = {
  { "power_throttled", "its power limit" },
  { "heat_throttled", "heat" },
  { "hardware_throttled", "a hardware slowdown" },
}
--- An interval wider than this share of the median is pointed out.
local NOISY_SHARE = 0.05

---@param conditions cudalab.Conditions[]
---@return string[]
local function disturbances(conditions)
  local notes, others = {}, 0
  for _, throttle in ipairs(THROTTLES) do
    local lowest = math.huge
    for _, seen in ipairs(conditions) do
      lowest = seen[throttle[1]] and math.min(lowest, seen.clock) or lowest
    end
    if lowest < math.huge then
      notes[#notes + 1] = ("the GPU was throttled by %s, to %s MHz"):format(
        throttle[2],
        format.count(lowest / 1e6)
      )
    end
  end
  for _, seen in ipairs(conditions) do
    others = math.max(others, seen.other_processes)
  end
  if others > 0 then
    notes[#notes + 1] = others == 1 and "another process is on the GPU"
      or others .. " other processes are on the GPU"
  end
  return notes
end

---@param samples number[]
---@param method string
---@param conditions cudalab.Conditions[]
---@return cudalab.Time
function timing.measured(samples, method, conditions)
  local time = statistics.summarise(samples) --[[@as cudalab.Time]]
  time.method, time.notes = method, disturbances(conditions)
  time.disturbed = #time.notes > 0
  if not statistics.is_tight(time) and time.high - time.low > NOISY_SHARE * time.median then
    table.insert(time.notes, "the samples vary widely; max_time allows more of them")
  end
  return time
end

--- Adds the declared amounts, and their rates where the time was measured.
---@param time cudalab.Time
---@param declared cudalab.Declared
function timing.add_rates(time, declared)
  time.flops, time.bytes = declared.flops, declared.bytes
  time.flops_per_second = time.median and time.flops and time.flops / time.median
  time.bytes_per_second = time.median and time.bytes and time.bytes / time.median
end

return timing
