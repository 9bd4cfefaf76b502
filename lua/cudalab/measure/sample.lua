--- Takes samples of several works in turn, so that a drift in the clocks reaches them all alike.

local core = require "cudalab.core"
local devices = require "cudalab.runtime.devices"
local errors = require "cudalab.runtime.errors"
local statistics = require "cudalab.analyze.statistics"
local tables = require "cudalab.runtime.tables"

local sample = {}

--- Long enough for an idle GPU to raise its clocks.
local WARM_UP_SECONDS = 0.02
local ENOUGH_SAMPLES = 20
local MOST_SAMPLES = 2000
--- For each work.
local DEFAULT_SECONDS = 0.5

---@class cudalab.Sampler
---@field method string
---@field take fun(subject: cudalab.Subject)
---@field drain fun(count: integer): number[] the durations since it was last drained, in order
---@field collector? cudalab.Collector

---@param rig cudalab.Rig
---@return cudalab.Sampler
local function wall_sampler(rig)
  local session, durations = rig.device.session, {}
  return {
    method = "wall clock",
    take = function(subject)
      rig:prepare(subject)
      core.sync(session)
      local _ <close> = devices.hold(rig.device)
      local start = core.now()
      rig:issue(subject)
      core.sync(session)
      durations[#durations + 1] = core.now() - start
    end,
    drain = function()
      local taken = durations
      durations = {}
      return taken
    end,
  }
end

---@param rig cudalab.Rig
---@param collector cudalab.Collector
---@return cudalab.Sampler
local function device_sampler(rig, collector)
  return {
    method = collector.method,
    take = function(subject)
      rig:prepare(subject)
      local _ <close> = devices.hold(rig.device)
      rig:span(collector, subject)
    end,
    drain = function(count)
      local durations = core.read_durations(collector)
      for index = 1, count do
        if not durations[index] then
          errors.raise 'a run issued nothing to the device; for code on the CPU, use clock = "wall"'
        end
      end
      return durations
    end,
  }
end

local SAMPLER = {
  __close = function(self)
    if self.collector then
      self.collector:free()
    end
  end,
}

--- Close it in a `<close>` variable.
---@param rig cudalab.Rig
---@param clock "device"|"wall"
---@return cudalab.Sampler
function sample.open(rig, clock)
  local collector
  local _ <close> = tables.on_close(function(failure)
    if failure and collector then
      collector:free()
    end
  end)
  collector = clock == "device" and core.open_collector(rig.device.session, "times", {}) or nil
  local sampler = collector and device_sampler(rig, collector) or wall_sampler(rig)
  local take = sampler.take
  sampler.collector = collector
  if rig.attends then
    function sampler.take(subject)
      rig:attend(take, subject)
    end
  end
  return setmetatable(sampler, SAMPLER)
end

--- Each round starts one subject further on, and every other pair of rounds runs backwards, so that no
--- subject always follows the same other.
---@param sampler cudalab.Sampler
---@param subjects cudalab.Subject[]
---@param rounds integer
---@param samples number[][] for each subject, to add to
function sample.rounds(sampler, subjects, rounds, samples)
  local order = {}
  for round = #samples[1] + 1, #samples[1] + rounds do
    for step = 1, #subjects do
      local index = (round + (round % 4 < 2 and step or -step)) % #subjects + 1
      order[#order + 1] = index
      sampler.take(subjects[index])
    end
  end
  for position, duration in ipairs(sampler.drain(#order)) do
    table.insert(samples[order[position]], duration)
  end
end

---@param sampler cudalab.Sampler
---@param subjects cudalab.Subject[]
---@return number seconds that the last round took
function sample.warm_up(sampler, subjects)
  local start = core.now()
  while true do
    local before = core.now()
    for _, subject in ipairs(subjects) do
      sampler.take(subject)
    end
    sampler.drain(#subjects)
    if core.now() - start >= WARM_UP_SECONDS then
      return core.now() - before
    end
  end
end

---@param samples number[][]
---@return boolean
local function all_tight(samples)
  for _, values in ipairs(samples) do
    if #values < ENOUGH_SAMPLES or not statistics.is_tight(statistics.summarise(values)) then
      return false
    end
  end
  return true
end

---@class cudalab.SamplingPlan
---@field clock "device"|"wall"
---@field samples? integer exactly so many
---@field max_time? number seconds for each work

--- Samples until every median is known closely, or the time is up.
---@param rig cudalab.Rig
---@param subjects cudalab.Subject[]
---@param plan cudalab.SamplingPlan
---@return number[][] samples for each subject
---@return string method
---@return cudalab.Conditions[] conditions as they were after each batch
function sample.take(rig, subjects, plan)
  local sampler <close> = sample.open(rig, plan.clock)
  local samples, conditions = {}, {}
  for index = 1, #subjects do
    samples[index] = {}
  end
  local round_seconds = sample.warm_up(sampler, subjects)
  local deadline = core.now() + (plan.max_time or DEFAULT_SECONDS) * #subjects
  repeat
    local taken, start = #samples[1], core.now()
    local rounds = math.max(taken, ENOUGH_SAMPLES)
    if plan.samples then
      rounds = math.min(rounds, plan.samples - taken)
    else
      local affordable =
        math.floor(math.min((deadline - start) / round_seconds, rounds, MOST_SAMPLES - taken))
      rounds = math.max(affordable, statistics.FEWEST_SAMPLES - taken, 1)
    end
    sample.rounds(sampler, subjects, rounds, samples)
    round_seconds = (core.now() - start) / rounds
    conditions[#conditions + 1] = core.conditions(rig.device.session)
    local done = #samples[1] >= (plan.samples or MOST_SAMPLES)
  until done or (not plan.samples and (all_tight(samples) or core.now() + round_seconds > deadline))
  return samples, sampler.method, conditions
end

return sample
