--- A sweep's final: interleaved rounds, from which each row leaves once it has clearly lost.

local core = require "cudalab.core"
local sample = require "cudalab.measure.sample"
local statistics = require "cudalab.analyze.statistics"
local tables = require "cudalab.runtime.tables"
local time = require "cudalab.measure.time"
local timing = require "cudalab.analyze.timing"

local final = {}

local ROUNDS_BEFORE_EXITS, ENOUGH_ROUNDS, MOST_ROUNDS = 12, 20, 2000
--- A row stays while it might tie.
local TIE = 0.01
--- Once it has enough rounds, a final gets this share of the sweep's time, but no less than so many seconds.
local SHARE_OF_SWEEP, LEAST_SECONDS = 0.25, 0.25
--- For each row, unless max_time says otherwise.
local MOST_SECONDS = 0.5

--- Those whose interval still meets the best one's, or who are within a tie of it. The baseline always stays.
---@param race cudalab.Race
---@param field cudalab.Entry[]
---@param summaries table<cudalab.Entry, cudalab.Time>
---@return cudalab.Entry[]
local function survivors(race, field, summaries)
  local best, best_high = math.huge, math.huge
  for _, entry in ipairs(field) do
    if entry.point then
      local score, _, high = race:score(entry, summaries[entry])
      best, best_high = math.min(best, score), score < best and high or best_high
    end
  end
  return tables.map(field, function(entry)
    if not entry.point then
      return entry
    end
    local score, low = race:score(entry, summaries[entry])
    return (low <= best_high or score <= best + TIE * math.abs(best)) and entry or nil
  end)
end

--- How many times as long those who lasted took in the first `rounds` as in all.
---@param field cudalab.Entry[]
---@param samples table<cudalab.Entry, number[]>
---@param rounds integer
---@return number
local function early_drift(field, samples, rounds)
  return statistics.median(tables.map(field, function(entry)
    return statistics.median(table.move(samples[entry], 1, rounds, 1, {})) / statistics.median(samples[entry])
  end))
end

--- When to stop with enough rounds, and when without.
---@param given table
---@param count integer
---@param spent number
---@return number
---@return number
local function deadlines(given, count, spent)
  local most = (given.max_time or MOST_SECONDS) * count
  local fair = given.max_time and most or math.min(math.max(SHARE_OF_SWEEP * spent, LEAST_SECONDS), most)
  return core.now() + fair, core.now() + most
end

--- Samples until the median of each row that is left is known closely, or the time is up.
---@param race cudalab.Race
---@param sampler cudalab.Sampler
---@param entries cudalab.Entry[]
---@param spent number seconds that the sweep has taken
---@return table<cudalab.Entry, cudalab.Time> times
---@return table<cudalab.Entry, number> drifts of those who left early
function final.hold(race, sampler, entries, spent)
  local field, samples, times, conditions = entries, {}, {}, {}
  local fair_end, last_end = deadlines(race.given, #entries, spent)
  local taken, rounds = 0, math.tointeger(race.given.samples) or statistics.FEWEST_SAMPLES
  while rounds > 0 do
    local start, subjects, lists = core.now(), {}, {}
    for index, entry in ipairs(field) do
      samples[entry] = samples[entry] or {}
      subjects[index], lists[index] = entry.subject, samples[entry]
    end
    sample.rounds(sampler, subjects, rounds, lists)
    local sample_seconds, is_tight = (core.now() - start) / rounds / #field, true
    taken, conditions[#conditions + 1] = taken + rounds, core.conditions(race.rig.device.session)
    for _, entry in ipairs(field) do
      times[entry] = timing.measured(samples[entry], sampler.method, conditions)
    end
    field = taken >= ROUNDS_BEFORE_EXITS and not race.given.samples and survivors(race, field, times) or field
    for _, entry in ipairs(field) do
      is_tight = is_tight and statistics.is_tight(times[entry])
    end
    local has_enough = taken >= ENOUGH_ROUNDS
    local affordable = ((has_enough and fair_end or last_end) - core.now()) / (sample_seconds * #field)
    rounds = math.floor(math.min(affordable, math.max(taken // 2, 6), MOST_ROUNDS - taken))
    rounds = (race.given.samples or (has_enough and is_tight)) and 0 or rounds
  end
  local drifts, lasted = {}, tables.set(field)
  for _, entry in ipairs(entries) do
    time.result(race.rig, entry.subject, race.clock, times[entry])
    drifts[entry] = not lasted[entry] and early_drift(field, samples, #samples[entry]) or nil
  end
  return times, drifts
end

return final
