--- What every instrument stands on. It runs work from the same saved inputs each time, and puts them back at
--- the end. The first run of each work is watched, to learn what it issues and what it changes.

local Snapshot = require "cudalab.measure.snapshot"
local array = require "cudalab.runtime.array"
local core = require "cudalab.core"
local devices = require "cudalab.runtime.devices"
local errors = require "cudalab.runtime.errors"
local options = require "cudalab.runtime.options"
local tables = require "cudalab.runtime.tables"
local work = require "cudalab.runtime.work"

--- Work, and what its first run showed.
---@class cudalab.Subject
---@field work cudalab.Work
---@field is_launch boolean
---@field operations integer
---@field calls_host? boolean
---@field assigns? boolean it writes to the device, if only from Lua
---@field launches cudalab.Launch[] in the order of issue
---@field uses table<cudalab.Array, true>
---@field changes table<cudalab.Array, true> the saved arrays that a run leaves different
---@field estimates? { device: number, wall: number } of that run, on each clock
---@field model? cudalab.Record[] its counts, on a device that is counted instead of timed

---@class cudalab.Rig
---@field device cudalab.Device
---@field stream cudalab.Stream
---@field cache "cold"|"warm"
---@field snapshot cudalab.Snapshot
---@field reservation? table keeps other Lua states off the GPU
---@field saves_writes boolean
---@field named cudalab.Array[] restored before every run, whatever the first one showed
---@field setup? cudalab.Subject
---@field last? cudalab.Subject what ran last, and so is in the caches
---@field runs integer how many it has issued
---@field attends? boolean it waits for each sample, so that a fault is known to be that of `last`
---@field timeout? number seconds for one attended run
---@field overdue? boolean a run has taken longer, and may still be going
local Rig = {}
Rig.__index = Rig

Rig.KEYS = { "cache", "restore", "setup" }

--- The list of works that an instrument was given, and whether it was given a list.
---@param given any
---@param instrument string
---@return cudalab.Work[]
---@return boolean
function Rig.works(given, instrument)
  if core.describe(given) ~= "a table" then
    return { work.check(given, instrument .. "'s work") }, false
  end
  local works = tables.map(options.list(given, instrument .. "'s works"), function(item, index)
    return work.check(item, ("work %d"):format(index))
  end)
  if #works == 0 then
    errors.raise("%s was given an empty list", instrument)
  end
  return works, true
end

--- Saves the array before something changes it, so that the next reset restores it.
---@param part cudalab.Array
---@return cudalab.Array root
function Rig:touch(part)
  core.check_same_device(part, self.stream)
  local root = Snapshot.root_of(part)
  self.snapshot:save(root)
  self.snapshot:mark_changed(root)
  return root
end

--- Close it in a `<close>` variable.
---@param device cudalab.Device
---@param given table
---@return cudalab.Rig
function Rig.open(device, given)
  for _, other in pairs(devices.all_open()) do
    if other.measuring then
      errors.raise "instruments do not nest: this one is called from work that another is measuring"
    elseif other.capture then
      errors.raise "cannot measure while a graph is being captured; measure the graph afterwards"
    end
  end
  local self = setmetatable({
    device = device,
    stream = device.stream,
    cache = options.choice(given.cache, "cache", { "cold", "warm" }) or "cold",
    snapshot = Snapshot.new(device),
    saves_writes = given.restore ~= false,
    named = {},
    runs = 0,
  }, Rig)
  self.reservation = devices.reserve(device)
  local is_open = false
  local _ <close> = tables.on_close(function()
    if not device.measuring then
      local _ <close> = self.reservation -- nothing has run, so there is nothing to restore
    elseif not is_open then
      self:__close(true)
    end
  end)
  if self.cache == "cold" then
    core.flush_cache(self.stream) -- so that its buffer finds room before the copies do
  end
  core.sync(device.session)
  local named = core.kind(given.restore) == "array" and { given.restore } or given.restore
  for _, part in ipairs(type(named) == "boolean" and {} or options.list(named, "restore")) do
    table.insert(self.named, self:touch(array.check(part, "each entry of restore")))
  end
  device.measuring = true
  if given.setup ~= nil then
    self.setup = self:survey(work.check(given.setup, "setup"), { may_be_empty = true })
  end
  is_open = true
  return self
end

--- On the device's own stream, as the work may have freed any other.
---@param self cudalab.Rig
local function restore_for_good(self)
  local _ <close> = self.overdue and core.deadline(self.device.session, 0)
  core.sync(self.device.session)
  self.snapshot:restore(self.device.own_stream)
  core.sync(self.device.session)
end

---@param failure any
function Rig:__close(failure)
  local _ <close> = self.reservation
  self.device.measuring, self.reservation = nil, nil
  local restored, problem = pcall(restore_for_good, self)
  self.snapshot:free()
  if not restored and failure == nil then
    error(problem, 0)
  end
end

--- Calls `action`, which issues one run, and waits for that. Releasing anything would wait without a limit,
--- so releases are kept back meanwhile, and after a timeout until `recover` finds that the run has ended.
---@param action fun(subject: cudalab.Subject)
---@param subject cudalab.Subject
function Rig:attend(action, subject)
  local session = self.device.session
  local deadline <close> = core.deadline(session, self.timeout)
  local _ <close> = tables.on_close(function()
    self.overdue = core.missed(deadline)
    if not self.overdue then
      core.hold(session, false)
    end
  end)
  core.hold(session, true)
  action(subject)
  core.sync(session)
end

--- After a failure: whether the device can still be used.
---@return boolean
function Rig:recover()
  local session = self.device.session
  local deadline <close> = core.deadline(session, self.overdue and 0 or self.timeout)
  local usable, failure = pcall(core.sync, session)
  if not usable and core.failure_kind(failure) == "interrupted" and not core.missed(deadline) then
    error(failure, 0)
  elseif usable and self.overdue then
    self.overdue = nil
    core.hold(session, false)
  end
  return usable
end

--- Issues the work, without waiting for it.
---@param subject cudalab.Subject
function Rig:issue(subject)
  for root in pairs(subject.changes) do
    self.snapshot:mark_changed(root)
  end
  for _, root in ipairs(self.named) do
    self.snapshot:mark_changed(root)
  end
  self.last, self.runs = subject, self.runs + 1
  subject.work(self.stream)
end

--- Issues the copies that put the saved inputs back.
function Rig:restore()
  if self.last and not self.last.is_launch then
    core.sync(self.device.session) -- it may still be running on other streams
  end
  self.snapshot:restore()
end

--- Restores the inputs, then runs the set-up.
function Rig:reset()
  self:restore()
  if self.setup then
    core.sync(self.device.session)
    self:issue(self.setup)
    core.sync(self.device.session)
  end
end

--- Restoring passes the saved copies through L2. Reading the work's arrays brings back what that evicted.
---@param self cudalab.Rig
---@param subject cudalab.Subject
local function read_back(self, subject)
  local arrays, bytes = {}, 0
  for root in pairs(subject.uses) do
    if core.is_alive(root) and root.memory == "device" then
      arrays[#arrays + 1], bytes = root, bytes + select(2, core.extent(root))
    end
  end
  table.sort(arrays, function(a, b)
    return a.serial < b.serial
  end)
  for _, root in ipairs(bytes <= self.device.info.l2_bytes and arrays or {}) do
    local bits = Snapshot.bits_of(root)
    core.compare(bits, bits, 0, 0)
  end
end

--- Leaves the inputs and the caches as a measured run of `subject` must find them.
---@param subject cudalab.Subject
function Rig:prepare(subject)
  if self.cache == "warm" and self.last ~= subject then
    self:reset()
    core.sync(self.device.session)
    self:issue(subject)
  end
  local restores = next(self.snapshot.changed) ~= nil
  self:reset()
  if self.cache == "cold" then
    core.flush_cache(self.stream)
  elseif restores then
    read_back(self, subject)
  end
end

--- Issues the work as one span of the collector.
---@param collector cudalab.Collector
---@param subject cudalab.Subject
function Rig:span(collector, subject)
  core.begin_span(collector, self.stream, subject.is_launch)
  self:issue(subject)
  core.end_span(collector, self.stream)
end

--- Makes graphs run one operation at a time, until the returned value is closed.
---@return table
function Rig:unroll_graphs()
  local outer = self.device.unroll
  local scope = tables.on_close(function()
    self.device.unroll = outer
  end)
  self.device.unroll = true
  return scope
end

--- Work of which nothing is known yet.
---@param given cudalab.Work
---@return cudalab.Subject
function Rig.subject(given)
  local is_launch = core.kind(given) == "launch"
  return { work = given, is_launch = is_launch, operations = 0, launches = {}, uses = {}, changes = {} }
end

--- Notes in the subject what its run issues. Arrays that the run makes have no earlier state to save.
---@param subject cudalab.Subject
---@return cudalab.Observer
function Rig:observer(subject)
  local newest, seen = array.last_serial(), {}
  local function use(part, how)
    local root = Snapshot.root_of(part)
    if root.serial > newest then
      return
    end
    subject.uses[root] = true
    if how == "write" and self.saves_writes then
      subject.changes[self:touch(root)] = true
    end
  end
  return function(event, item)
    if event == "read" or event == "write" then
      subject.assigns = subject.assigns or (event == "write" and item.memory == "device" and #item > 0)
      return use(item, event)
    end
    subject.operations = subject.operations + 1
    if event ~= "replay" then
      subject.launches[#subject.launches + 1] = event == "launch" and item or nil
      subject.calls_host = subject.calls_host or event == "call"
      for part, how in pairs(seen[item] and {} or item.uses) do
        use(part, how)
      end
      seen[item] = true
    elseif core.kind(item) == "graph" then
      for _, operation in ipairs(item.operations) do
        subject.launches[#subject.launches + 1] = core.kind(operation) == "launch" and operation or nil
      end
    end
  end
end

--- Runs `action` with `observer` on the rig's device. An operation on any other device is an error.
---@param self cudalab.Rig
---@param observer cudalab.Observer
---@param action function
local function watch(self, observer, action)
  local scopes = {}
  local _ <close> = tables.on_close(function()
    for _, scope in ipairs(scopes) do
      local _ <close> = scope
    end
  end)
  for _, device in pairs(devices.all_open()) do
    scopes[#scopes + 1] = false -- growing the list may fail
    scopes[#scopes] = devices.observe(device, device == self.device and observer or function()
      errors.raise("the work uses %s, but is being measured on %s", device.info.spec, self.device.info.spec)
    end)
  end
  action()
end

---@class cudalab.SurveyOptions
---@field outputs? cudalab.Array[] saved like those that the work is seen to write
---@field before? function called once the inputs are ready; it may change the outputs
---@field may_be_empty? boolean

--- Runs the work for the first time, and leaves its outputs in place.
---@param given cudalab.Work
---@param how? cudalab.SurveyOptions
---@return cudalab.Subject
function Rig:survey(given, how)
  how = how or {}
  local subject = Rig.subject(given)
  self:reset()
  for _, output in ipairs(how.outputs or {}) do
    subject.changes[self:touch(output)] = true
  end
  if how.before then
    how.before()
  end
  core.sync(self.device.session)
  watch(self, self:observer(subject), function()
    self:attend(function()
      self:issue(subject)
    end, subject)
  end)
  if subject.operations == 0 and not subject.assigns and not how.may_be_empty then
    errors.raise "the work issued nothing to the device; a function must call its launches, not return them"
  end
  for root in pairs(subject.changes) do
    subject.changes[root] = self.snapshot:differs(root) or nil
  end
  return subject
end

--- Surveys each work.
---@param works cudalab.Work[]
---@return cudalab.Subject[]
function Rig:survey_all(works)
  return tables.map(works, function(item)
    return self:survey(item)
  end)
end

return Rig
