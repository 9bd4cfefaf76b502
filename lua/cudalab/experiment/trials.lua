--- Takes each configuration of a sweep from its parameters to a finished row: out of the journal, or else
--- built, checked, timed and written there. Whatever goes wrong with a configuration becomes its status.

local Fingerprints = require "cudalab.experiment.fingerprint"
local Snapshot = require "cudalab.measure.snapshot"
local array = require "cudalab.runtime.array"
local contest = require "cudalab.experiment.contest"
local core = require "cudalab.core"
local devices = require "cudalab.runtime.devices"
local errors = require "cudalab.runtime.errors"
local format = require "cudalab.report.format"
local records = require "cudalab.experiment.records"
local roofline = require "cudalab.measure.roofline"
local sample = require "cudalab.measure.sample"
local work = require "cudalab.runtime.work"

--- A row, and what the sweep knows of it besides.
---@class cudalab.Entry
---@field row cudalab.Row
---@field point? integer the baseline has none
---@field position? integer
---@field declared cudalab.Declared
---@field key? string
---@field reusable? boolean
---@field work? cudalab.Work
---@field subject? cudalab.Subject while it may be needed again
---@field pace? cudalab.Pace
---@field final? cudalab.Time
---@field exit? { time: cudalab.Time, pace: cudalab.Pace } as it stood when it left a final
---@field seconds? number that the sweep spent on it
---@field is_finished? boolean it is among the entries

---@class cudalab.Trials
---@field given table
---@field space cudalab.Space
---@field rig cudalab.Rig
---@field check? cudalab.Check
---@field ahead cudalab.Ahead
---@field race cudalab.Race
---@field journal? cudalab.Journal
---@field recovery cudalab.Recovery
---@field progress cudalab.Progress
---@field prints cudalab.Fingerprints
---@field context? string the fingerprint of what all rows depend on
---@field context_is_whole? boolean
---@field entries cudalab.Entry[] the finished ones
---@field owners table<cudalab.Subject, cudalab.Entry>
---@field baseline? cudalab.Entry
---@field since number when the last row was finished
local Trials = {}
Trials.__index = Trials

local RAN = { ok = true, wrong = true }
local SETTINGS = { "cache", "clock", "samples", "max_time", "restore", "setup", "check", "rtol", "atol" }

---@param self cudalab.Trials
---@param part any
local function widen_context(self, part)
  if self.journal then
    local digest, whole = self.prints:of { self.context or "", part }
    self.context, self.context_is_whole = digest, whole and self.context_is_whole ~= false
  end
end

--- Rows that were timed by events are not mixed with others, least of all those that ran under a profiler,
--- which may slow every kernel.
---@param self cudalab.Trials
---@return boolean|string
local function lack_of_cupti(self)
  local device, is_off = self.rig.device, os.getenv "CUDALAB_CUPTI" == "0"
  if is_off or not (self.journal and device.can.time) then
    return is_off
  end
  local sampler <close> = sample.open(self.rig, "device")
  return sampler.method == "events" and "missing or held"
end

---@param parts table every field of cudalab.Trials that comes from outside
---@return cudalab.Trials
function Trials.new(parts)
  local self = setmetatable(parts, Trials)
  self.prints, self.entries, self.since = Fingerprints.new(self.given.build), {}, core.now()
  self.owners = setmetatable({}, { __mode = "k" })
  local info, settings = self.rig.device.info, {}
  for _, name in ipairs(SETTINGS) do
    settings[name] = self.given[name]
  end
  self.rig:restore()
  widen_context(self, {
    settings,
    { info.name, info.arch, info.sm_count, info.clock, info.simulated, info.driver_version or 0 },
    { core.version, lack_of_cupti(self) },
  })
  return self
end

---@param self cudalab.Trials
local function elect_leader(self)
  self.race.leader, self.race.anchor = nil, nil
  for _, entry in ipairs(self.entries) do
    if entry.pace then
      self.race:admit(entry)
    end
  end
end

---@param self cudalab.Trials
---@param entry cudalab.Entry
---@param status string
---@param reason string
local function disqualify(self, entry, status, reason)
  local row = entry.row
  row.status, row.error, row.time, row.reused = status, reason, nil, nil
  entry.work, entry.subject, entry.pace, entry.final = nil, nil, nil, nil
  if entry == self.baseline then
    contest.insist_on(row)
  elseif entry == self.race.leader or entry == self.race.anchor then
    elect_leader(self)
  end
end

--- Calls `action`. A failure that belongs to a configuration goes into its row: that of the work that ran
--- last, or else `suspect`'s. Where the GPU is lost with it, this does not return.
---@param suspect cudalab.Entry
---@param action function
---@return cudalab.Entry? culprit
function Trials:guard(suspect, action)
  local rig = self.rig
  local before = rig.runs
  local ran, failure = pcall(action)
  if ran then
    return nil
  end
  local kind = core.failure_kind(failure)
  local status, reason = contest.STATUSES[kind], errors.without_place(failure)
  if rig.overdue then
    status, reason =
      "timeout", ("a run took more than %s; timeout allows longer"):format(format.seconds(rig.timeout))
  elseif not status then
    error(failure, 0)
  end
  local culprit = rig.runs ~= before and self.owners[rig.last] or suspect
  culprit.reusable = culprit.reusable and kind ~= "no_memory"
  local usable = rig:recover()
  disqualify(self, culprit, (usable or status == "timeout") and status or "fault", reason)
  if not usable then
    records.write(self, culprit, self.recovery.restarts + 1)
    self.entries[#self.entries + 1] = not culprit.is_finished and culprit.position and culprit or nil
    self.progress:clear()
    self.ahead:cancel()
    self.recovery:restart(culprit.row)
  elseif culprit.is_finished then
    records.write(self, culprit)
  end
  return culprit
end

--- Calls the user's `build`. What that changes, other configurations find changed too.
---@param self cudalab.Trials
---@param entry cudalab.Entry
local function build(self, entry)
  local newest = array.last_serial()
  local function note_write(part)
    self.prints:forget(part)
    if Snapshot.root_of(part).serial <= newest then
      errors.notice(
        "warning: build changes an array that it did not make, so rows may be timed on another's data; %s",
        "make the array in build, or change it in setup"
      )
    end
  end
  self.rig:restore() -- building may read the inputs
  local _ <close> = devices.observe(self.rig.device, function(event, item)
    if event == "write" then
      note_write(item)
    end
    for part, use in pairs((event == "launch" or event == "call") and item.uses or {}) do
      if use == "write" then
        note_write(part)
      end
    end
  end)
  local built = self.ahead:build(self.given.build, self.space:params(entry.point))
  entry.work = work.check(built, ("what build returns for %s"):format(entry.row.name))
end

--- Runs the work once and checks it.
---@param self cudalab.Trials
---@param entry cudalab.Entry
local function audition(self, entry)
  local row, compiles = entry.row, self.ahead.waits
  local outcome = self.check and self.check:run(entry.work, nil, row.params or row.name)
    or { subject = self.rig:survey(entry.work) }
  entry.reusable = entry.reusable and self.ahead.waits == compiles -- no fingerprint shows what a run compiles
  row.max_error = outcome.max_error
  if outcome.failure then
    disqualify(self, entry, "wrong", outcome.failure)
  else
    row.status, entry.subject, self.owners[outcome.subject] = "ok", outcome.subject, entry
  end
end

--- Makes a finished `ok` entry ready to run again. Returns whether it is still `ok`.
---@param entry cudalab.Entry
---@return boolean
function Trials:revive(entry)
  local culprit = not entry.subject
    and self:guard(entry, function()
      if not entry.work then
        build(self, entry)
      end
      audition(self, entry)
    end)
  if not culprit and not entry.subject then
    records.write(self, entry)
  end
  return entry.subject ~= nil
end

--- Lets go of the work of a row that has lost.
---@param self cudalab.Trials
---@param entry cudalab.Entry
local function retire_if_lost(self, entry)
  local is_needed = self.given.profile
    or entry == self.race.leader
    or entry == self.race.anchor
    or (self.rig.device.can.time and self.race:is_contender(entry))
  if not is_needed then
    entry.work, entry.subject = nil, nil
  end
end

---@param self cudalab.Trials
---@param entry cudalab.Entry with a pace
local function admit(self, entry)
  for _, other in ipairs(self.race:admit(entry) and self.entries or {}) do
    if other.work and other.pace then
      retire_if_lost(self, other)
    end
  end
  retire_if_lost(self, entry)
end

--- Times the entry beside the anchor. It may be the anchor that fails, and then another takes its place.
---@param self cudalab.Trials
---@param entry cudalab.Entry
local function screen(self, entry)
  local race, is_timed = self.race, self.rig.device.can.time
  while entry.subject and not entry.pace do
    if not (is_timed and race.anchor) or self:revive(race.anchor) then
      if is_timed and (race.clock == "wall" or not entry.subject.is_launch) then
        self.ahead:settle()
      end
      if self:guard(entry, function()
        race:screen(entry)
      end) then
        entry.pace = nil
      end
    end
  end
end

--- One comparison has one clock. Work that is no launch changes the default, for the earlier rows too.
---@param self cudalab.Trials
local function switch_to_wall_clock(self)
  if self.given.clock or self.race.clock == "wall" then
    return
  end
  self.race:rest()
  self.race.clock, self.race.leader, self.race.anchor = "wall", nil, nil
  for _, entry in ipairs(self.entries) do
    entry.pace, entry.row.reused = nil, entry.row.status ~= "ok" and entry.row.reused or nil
  end
  for _, entry in ipairs(self.entries) do
    if entry.row.status == "ok" and self:revive(entry) then
      screen(self, entry)
    end
    if entry.pace then
      records.write(self, entry)
      admit(self, entry)
    end
  end
end

--- The baseline has no configuration, so of the declared amounts only plain numbers hold for it.
function Trials:add_baseline()
  local given, plain = self.given, {}
  for _, name in ipairs { "flops", "bytes", "precision" } do
    plain[name] = type(given[name]) ~= "function" and given[name] or nil
  end
  local row = { name = "baseline", status = "ok" }
  self.baseline = { row = row, work = given.baseline, declared = roofline.declared(plain) }
  widen_context(self, given.baseline)
  self:guard(self.baseline, function()
    audition(self, self.baseline)
  end)
  if not self.baseline.subject.is_launch then
    switch_to_wall_clock(self)
  end
end

--- The journal's record of the entry as it is now, on the sweep's clock.
---@param self cudalab.Trials
---@param entry cudalab.Entry
---@return cudalab.RowRecord?
local function recall(self, entry)
  local record = records.find(self, entry)
  local time = record and record.row.time
  if time and time.clock == "wall" then
    switch_to_wall_clock(self)
  end
  return (not time or time.clock == self.race.clock) and record or nil
end

--- Builds the configuration, and gives it a status, from the journal or from a checked run.
---@param point integer
---@param position? integer nil for a row that belongs to another shard
---@return cudalab.Entry
function Trials:examine(point, position)
  local space, check = self.space, self.check
  local row = { name = space:name(point), params = space:params(point), labels = space:labels(point) }
  local entry = {
    row = row,
    point = point,
    position = position,
    declared = roofline.declared(self.given, space:params(point)),
  }
  local fatal = self.recovery.fatal[point]
  if fatal and fatal.in_build then
    records.adopt(self, entry, fatal)
    return entry
  end
  self:guard(entry, function()
    build(self, entry)
    core.sync(self.rig.device.session)
  end)
  if entry.work and core.kind(entry.work) ~= "launch" then
    switch_to_wall_clock(self)
    self.rig:restore()
  end
  local record
  if self.journal then
    local key, whole = self.prints:of { self.context, row.params, entry.work or row.error }
    entry.key, entry.reusable = key, whole and self.context_is_whole
    record = recall(self, entry)
  end
  -- The reference must run even so, to show what the others should give.
  local is_reference = check and check:needs_reference()
  if entry.work and (not record or (is_reference and RAN[record.row.status])) then
    self:guard(entry, function()
      audition(self, entry)
    end)
    record = record and row.status == record.row.status and record or nil
  end
  if record then
    records.adopt(self, entry, record)
  end
  if check and is_reference and not check:needs_reference() then
    widen_context(self, entry.key)
  end
  return entry
end

--- Takes one configuration to its finished row.
---@param point integer
---@param position integer
---@return cudalab.Entry
function Trials:try(point, position)
  local entry = self:examine(point, position)
  screen(self, entry)
  if not entry.row.reused then
    records.write(self, entry)
  end
  entry.is_finished = true
  table.insert(self.entries, entry)
  if entry.pace then
    admit(self, entry)
  end
  self.since = core.now()
  return entry
end

return Trials
