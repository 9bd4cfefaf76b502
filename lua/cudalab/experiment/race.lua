--- Times a sweep's rows. Each is screened in turn with an anchor, and known by their ratio, which a drift in
--- the clocks leaves alone. Those that may be best then meet in a final, on fresh samples.

local core = require "cudalab.core"
local final = require "cudalab.experiment.final"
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
---@field anchor? cudalab.Entry
---@field pool number[] the anchor's latest samples, since its speed last changed
---@field scale? number turns a pace into seconds of the last final
---@field sampler cudalab.Sampler|false never nil, so that storing an open one cannot run out of memory
---@field is_sampling? boolean
---@field conditions cudalab.Conditions[] the latest, if they are known
---@field asked number when
local Race = {}
Race.__index = Race

--- A row whose interval starts this far above the best has lost. It is twice the width of a tie.
local MARGIN = 0.02
--- For a row that has not lost after the fewest.
local MORE_ROUNDS, MORE_ROUNDS_SECONDS = 6, 0.5
--- A row becomes the anchor where it is this many times as fast. Were every new leader to, each lucky ratio
--- would flatter all later rows.
local ANCHOR_GAIN = 1.3
local MOST_POOLED = 36
local MOST_FINALISTS = 100
local SECONDS_BETWEEN_CONDITIONS = 0.25

--- Close it in a `<close>` variable.
---@param rig cudalab.Rig
---@param given table
---@param objective cudalab.Objective
---@return cudalab.Race
function Race.new(rig, given, objective)
  local self = { rig = rig, given = given, objective = objective, clock = given.clock or "device" }
  self.conditions, self.pool, self.asked, self.sampler = {}, {}, -math.huge, false
  return setmetatable(self, Race)
end

--- Lets go of the timer, which the wall clock and a profile must be without.
function Race:rest()
  local _ <close> = self.sampler
  self.sampler, self.pool = false, {}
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
  return not self.leader or may_beat(select(2, self:score(entry)), select(3, self:score(self.leader)))
end

--- Takes note of an entry that has a pace. Returns whether it is the new leader.
---@param entry cudalab.Entry
---@return boolean
function Race:admit(entry)
  local leads = not self.leader or self:score(entry) < self:score(self.leader)
  self.leader = leads and entry or self.leader
  if not self.anchor or entry.pace.median * ANCHOR_GAIN < self.anchor.pace.median then
    self.anchor, self.pool = entry, {}
  end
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
  local sampler = self.sampler or sample.open(self.rig, self.clock)
  self.sampler = sampler -- first, as adding a field may run out of memory
  self.is_sampling = true
  return sampler, is_new
end

--- How long the anchor takes now. Its earlier samples count for as long as the new ones agree with them.
---@param self cudalab.Race
---@param samples number[]
---@return cudalab.Summary
local function anchor_time(self, samples)
  local now, before = statistics.summarise(samples), #self.pool > 0 and statistics.median(self.pool)
  local pool = tables.join(samples, before and now.low <= before and before <= now.high and self.pool or {})
  self.pool = table.move(pool, 1, math.max(MOST_POOLED, #samples), 1, {})
  return statistics.summarise(self.pool)
end

--- Gives the entry its time and its pace. The anchor, if any, must have its subject.
---@param entry cudalab.Entry
function Race:screen(entry)
  local rig, given, anchor = self.rig, self.given, self.anchor
  if not rig.device.can.time then
    entry.row.time = time.measure(rig, { entry.subject }, { clock = self.clock })[1]
    entry.pace = scaled({ median = 1, low = 1, high = 1 }, entry.row.time.estimate)
    return
  end
  local subjects, samples = { entry.subject, anchor and anchor.subject }, { {}, {} }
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
    if anchor then
      local ratio, low, high = statistics.ratio(
        own,
        anchor_time(self, table.move(samples[2], #samples[2] - rounds + 1, #samples[2], 1, {}))
      )
      entry.pace = scaled({ median = ratio, low = low, high = high }, anchor.pace.median)
    end
  end
  take(math.tointeger(given.samples) or statistics.FEWEST_SAMPLES)
  local has_time = core.now() - start < (given.max_time or MORE_ROUNDS_SECONDS)
  if has_time and not given.samples and self:is_contender(entry) then
    take(MORE_ROUNDS)
  end
  self.is_sampling = false
end

--- The entries for the first final: each that may be best by its pace, or by its time as measured.
---@param self cudalab.Race
---@param entries cudalab.Entry[]
---@return table<cudalab.Entry, number> their lowest scores
local function contenders(self, entries)
  local lows, by_pace, by_time = {}, math.huge, math.huge
  for _, entry in ipairs(entries) do
    by_pace = math.min(by_pace, select(3, self:score(entry)))
    by_time = math.min(by_time, (self:score(entry, entry.row.time)))
  end
  for _, entry in ipairs(entries) do
    local _, low = self:score(entry)
    lows[entry] = (may_beat(low, by_pace) or may_beat(self:score(entry, entry.row.time), by_time)) and low
      or nil
  end
  return lows
end

--- Those who lasted through a final, and each that stayed out of it but may be better than its winner.
---@param self cudalab.Race
---@param entries cudalab.Entry[]
---@param scale number
---@return table<cudalab.Entry, number> their lowest scores
local function challengers(self, entries, scale)
  local lows, best = {}, math.huge
  for _, entry in ipairs(entries) do
    best = entry.final and math.min(best, (self:score(entry, entry.final))) or best
  end
  for _, entry in ipairs(entries) do
    local _, low = self:score(entry, scaled(entry.pace, scale))
    local has_lost = low >= best or (entry.exit and best < math.huge)
    lows[entry] = entry.final and -math.huge or not has_lost and low or nil
  end
  return lows
end

--- The field of the next final, the most promising first.
---@param entries cudalab.Entry[] all that are `ok`
---@return cudalab.Entry[]
function Race:finalists(entries)
  local scale, order = self.scale, {}
  local lows = scale and challengers(self, entries, scale) or contenders(self, entries)
  local chosen = tables.map(entries, function(entry, index)
    order[entry] = index
    return lows[entry] and entry
  end)
  table.sort(chosen, function(a, b)
    return lows[a] < lows[b] or (lows[a] == lows[b] and order[a] < order[b])
  end)
  return table.move(chosen, 1, MOST_FINALISTS, 1, {})
end

--- Times the entries together. Each must have its subject. Those who last get `final`, and the others `exit`.
---@param entries cudalab.Entry[]
---@param spent number seconds that the sweep has taken
function Race:final(entries, spent)
  if not self.rig.device.can.time then
    for _, entry in ipairs(entries) do
      entry.final = time.measure(self.rig, { entry.subject }, { clock = self.clock })[1]
    end
    return
  end
  local sampler, is_new = begin_sampling(self)
  if is_new then
    sample.warm_up(sampler, { entries[1].subject })
  end
  local times, drifts = final.hold(self, sampler, entries, spent)
  self.is_sampling = false
  local factors = tables.map(entries, function(entry)
    return entry.pace and times[entry].median / (drifts[entry] or 1) / entry.pace.median
  end)
  local scale = #factors > 0 and statistics.median(factors) or 1
  self.scale = scale
  for _, entry in ipairs(entries) do
    entry.final = not drifts[entry] and times[entry] or nil
    entry.exit = drifts[entry]
      and { time = times[entry], pace = scaled(times[entry], 1 / drifts[entry] / scale) }
  end
end

--- Puts the times and scores into the rows.
---@param entries cudalab.Entry[] all that are `ok`
function Race:settle(entries)
  local scale = self.scale or 1
  for _, entry in ipairs(entries) do
    local row, pace = entry.row, entry.final or scaled((entry.exit or entry).pace, scale)
    row.time = entry.final or (entry.exit or row).time
    row.score, row.score_low, row.score_high = self:score(entry, pace)
    if not row.time.median then
      row.score_low, row.score_high = nil, nil
    elseif not entry.final then
      row.screened, row.drift = true, row.time.median / pace.median
    end
  end
end

return Race
