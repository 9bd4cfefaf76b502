--- Ranks the rows of an experiment.

local statistics = require "cudalab.analyze.statistics"

local ranking = {}

--- Rows within these shares of the best tie with it, whatever their intervals say.
local MEASURED_TIE, ESTIMATED_TIE = 0.01, 0.25

---@class cudalab.Row
---@field name string
---@field params? table
---@field status "ok"|"wrong"|"compile_error"|"launch_error"|"fault"|"timeout"
---@field error? string
---@field max_error? number
---@field time? cudalab.Time
---@field speedup? number over the baseline; on a simulated device, a ratio of estimates
---@field speedup_low? number its 95% interval
---@field speedup_high? number
---@field profile? cudalab.Profile
---@field roofline? cudalab.Roofline

---@param row cudalab.Row
---@return number
function ranking.seconds(row)
  return row.time.median or row.time.estimate
end

---@param row cudalab.Row
---@param best cudalab.Row
---@return boolean
local function ties_with(row, best)
  local slowdown = ranking.seconds(row) / ranking.seconds(best)
  if not row.time.median then
    return slowdown <= 1 + ESTIMATED_TIE
  end
  return slowdown <= 1 + MEASURED_TIE or select(2, statistics.ratio(row.time, best.time)) <= 1
end

--- Sets each row's speed-up. Only a row that is `ok` has a time.
---@param rows cudalab.Row[]
---@param baseline? cudalab.Row
---@return cudalab.Row? best
---@return cudalab.Row[] ties
function ranking.rank(rows, baseline)
  local best, ties = nil, {}
  for _, row in ipairs(rows) do
    if row.status == "ok" then
      best = best and ranking.seconds(best) <= ranking.seconds(row) and best or row
      if baseline and row ~= baseline and row.time.median then
        row.speedup, row.speedup_low, row.speedup_high = statistics.ratio(baseline.time, row.time)
      elseif baseline then
        row.speedup = ranking.seconds(baseline) / ranking.seconds(row)
      end
    end
  end
  for _, row in ipairs(rows) do
    if best and row.status == "ok" and row ~= best and ties_with(row, best) then
      ties[#ties + 1] = row
    end
  end
  return best, ties
end

return ranking
