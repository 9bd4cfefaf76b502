--- Times a sweep's rows. Each is screened in turn with the leader so far, and known by their ratio, which a
--- drift in the clocks leaves alone. Those that may be best then meet in a final, on fresh samples.

local core = require "cudalab.core"
local sample = require "cudalab.measure.sample"
local statistics = require "cudalab.analyze.statistics"
local tables = require "cudalab.runtime.tables"
local time = require "cudalab.measure.time"
local timing = require "cudalab.analyze.timing"

--- A row's seconds on one scale for the whole sweep, with their interval.
---@class cudalab.Pace
---@field median number
---@field low number
---@field high number

---@class cudalab.Race
---@field rig cudalab.Rig
---@field given table
---@field objective cudalab.Objective
---@field clock "device"|"wall"
---@field leader? cudalab.Entry
---@field sampler? cudalab.Sampler
---@field is_sampling? boolean
---@field conditions cudalab.Conditions[] the latest, if they are known
---@field asked number when
local Race = {}
Race.__index = Race

--- A row whose interval starts this far above the best has lost. It is twice the width of a tie.
local MARGIN = 0.02
--- For a row that has not lost after the fewest.
local MORE_ROUNDS, MORE_ROUNDS_SECONDS = 6, 0.5
local MOST_FINALISTS = 100
local SECONDS_BETWEEN_CONDITIONS = 0.25

--- Close it in a `<close>` variable.
---@param rig cudalab.Rig
---@param given table
---@param objective cudalab.Objective
---@return cudalab.Race
function Race.new(rig, given, objective)
  local self = { rig = rig, given = given, objective = objective, clock = given.clock or "device" }
  self.conditions, self.asked = {}, -math.huge
  return setmetatable(self, Race)
end

--- Lets go of the timer, which the wall clock and a profile must be without.
function Race:rest()
  local _ <close> = self.sampler
  self.sampler = nil
end

function Race:__close()
  if not self.rig.overdue then -- or it would wait for the kernel
    self:rest()
  end
end

--- The score and its interval, at the entry's pace or at another.
---@param entry cudalab.Entry
---@param pace? cudalab.Pace|cudalab.Time
---@return number score
---@return number low
---@return number high
function Race:score(entry, pace)
  pace = pace or entry.pace --[[@as cudalab.Pace]]
  local function at(seconds)
    return self.objective(entry.row, entry.declared, seconds)
  end
  local score, a, b = at(pace.median), at(pace.low), at(pace.high)
  return score, math.min(a, b, score), math.max(a, b, score)
end

---@param low number
---@param best number
---@return boolean
local function may_beat(low, best)
  return low <= best + MARGIN * math.abs(best)
end

--- Whether a screened entry may yet be the best.
---@param entry cudalab.Entry
---@return boolean
function Race:is_contender(entry)
  return not self.leader or may_beat(select(2, self:score(entry)), (self:score(self.leader)))
end

--- Takes note of an entry that has a pace. Returns whether it is the new leader.
---@param entry cudalab.Entry
---@return boolean
function Race:admit(entry)
  local leads = not self.leader or self:score(entry) < self:score(self.leader)
  self.leader = leads and entry or self.leader
  return leads
end

---@param pace { median: number, low: number, high: number }
---@param factor number
---@return cudalab.Pace
local function scaled(pace, factor)
  return { median = factor * pace.median, low = factor * pace.low, high = factor * pace.high }
end

--- A sampler that a failure left in mid-round holds samples that are nobody's now, and is replaced.
---@param self cudalab.Race
---@return cudalab.Sampler
---@return boolean is_new
local function begin_sampling(self)
  if self.is_sampling then
    self:rest()
  end
  local is_new = not self.sampler
  self.sampler, self.is_sampling = self.sampler or sample.open(self.rig, self.clock), true
  return self.sampler, is_new
end

--- Gives the entry its time and its pace. The leader, if any, must have its subject.
---@param entry cudalab.Entry
function Race:screen(entry)
  local rig, given, leader = self.rig, self.given, self.leader
  if not rig.device.can.time then
    entry.row.time = time.measure(rig, { entry.subject }, { clock = self.clock })[1]
    entry.pace = scaled({ median = 1, low = 1, high = 1 }, entry.row.time.estimate)
    return
  end
  local subjects, samples = { entry.subject, leader and leader.subject }, { {}, {} }
  local sampler, is_new = begin_sampling(self)
  if is_new then
    sample.warm_up(sampler, subjects)
  end
  local start = core.now()
  local function take(rounds)
    sample.rounds(sampler, subjects, rounds, samples)
    if core.now() - self.asked > SECONDS_BETWEEN_CONDITIONS then
      self.conditions, self.asked = { core.conditions(rig.device.session) }, core.now()
    end
    local own = timing.measured(samples[1], sampler.method, self.conditions)
    entry.row.time, entry.pace = time.result(rig, entry.subject, self.clock, own), scaled(own, 1)
    if leader then
      local ratio, low, high = statistics.ratio(own, statistics.summarise(samples[2]))
      entry.pace = scaled({ median = ratio, low = low, high = high }, leader.pace.median)
    end
  end
  take(math.tointeger(given.samples) or statistics.FEWEST_SAMPLES)
  local has_time = core.now() - start < (given.max_time or MORE_ROUNDS_SECONDS)
  if has_time and not given.samples and self:is_contender(entry) then
    take(MORE_ROUNDS)
  end
  self.is_sampling = false
end

--- Those that may be best, the most promising first. After a final, that is judged by its times, and a row
--- that seemed faster when it was screened is among them, whatever its pace.
---@param entries cudalab.Entry[] all that are `ok`
---@return cudalab.Entry[]
function Race:finalists(entries)
  local best, lows, order = math.huge, {}, {}
  local scale = Race.scale(entries)
  for _, entry in ipairs(entries) do
    best = (entry.final or not scale) and math.min(best, (self:score(entry, entry.final))) or best
  end
  local chosen = tables.map(entries, function(entry, index)
    lows[entry], order[entry] =
      entry.final and -math.huge or select(2, self:score(entry, scaled(entry.pace, scale or 1))), index
    local seemed_faster = scale and self:score(entry, entry.row.time) < best
    return (may_beat(lows[entry], best) or seemed_faster) and entry or nil
  end)
  table.sort(chosen, function(a, b)
    return lows[a] < lows[b] or (lows[a] == lows[b] and order[a] < order[b])
  end)
  return table.move(chosen, 1, MOST_FINALISTS, 1, {})
end

--- Times the entries together. Each must have its subject.
---@param entries cudalab.Entry[]
function Race:final(entries)
  local subjects = tables.map(entries, function(entry)
    return entry.subject
  end)
  local plan = { clock = self.clock, samples = self.given.samples, max_time = self.given.max_time }
  local sampler = self.rig.device.can.time and begin_sampling(self) or nil
  for index, figures in ipairs(time.measure(self.rig, subjects, plan, sampler)) do
    entries[index].final = figures
  end
  self.is_sampling = false
end

--- What turns a pace into seconds of the final. Nil before there has been one.
---@param entries cudalab.Entry[]
---@return number?
function Race.scale(entries)
  local factors = tables.map(entries, function(entry)
    return entry.final and entry.final.median / entry.pace.median
  end)
  return #factors > 0 and statistics.median(factors) or nil
end

--- Puts the times and scores into the rows.
---@param entries cudalab.Entry[] all that are `ok`
function Race:settle(entries)
  local scale = Race.scale(entries) or 1
  for _, entry in ipairs(entries) do
    local row, pace = entry.row, entry.final or scaled(entry.pace, scale)
    row.time = entry.final or row.time
    row.score, row.score_low, row.score_high = self:score(entry, pace)
    if not row.time.median then
      row.score_low, row.score_high = nil, nil
    elseif not entry.final then
      row.screened, row.drift = true, row.time.median / pace.median
    end
  end
end

return Race
