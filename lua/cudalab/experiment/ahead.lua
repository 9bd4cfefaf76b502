--- Compiles ahead of a sweep, and each distinct kernel once. While it is open it stands in front of
--- core.start_compile and core.wait_compile.
---
--- To learn what a configuration compiles, it rehearses the user's `build`: the call is dropped where it
--- would wait for the compiler or disturb the device, and what it did to Lua's state is undone. The real call
--- comes later, in its turn and in one piece, and finds the job under way.

local Snapshot = require "cudalab.measure.snapshot"
local array = require "cudalab.runtime.array"
local core = require "cudalab.core"
local devices = require "cudalab.runtime.devices"
local paths = require "cudalab.runtime.paths"
local rollback = require "cudalab.experiment.rollback"
local tables = require "cudalab.runtime.tables"

---@class cudalab.SharedJob
---@field key string
---@field handle? cudalab.Job until it has been waited for
---@field output? cudalab.CompilerOutput

---@class cudalab.Ahead
---@field device cudalab.Device
---@field start function the core's own
---@field wait function
---@field jobs table<string, cudalab.SharedJob>
---@field order cudalab.SharedJob[] oldest first
---@field headers table<string, string> the digest of each, when it was last seen
---@field is_blind? boolean headers change or cannot be known, so a job may not start before its turn
---@field waits integer by real calls, so far
---@field depth? integer how many compiles the last real build waited for, of those that had any
---@field has_built? boolean
---@field rehearsal? { thread: thread, allowed: integer }
local Ahead = {}
Ahead.__index = Ahead

--- Older outputs are left to the disk cache.
local MOST_JOBS = 512
--- No more jobs than the pool has threads can have begun.
local MOST_RUNNING = 16
local DROPPED = "this call of build only looked ahead"

--- Nil where no key can say that two compiles are the same.
---@param self cudalab.Ahead
---@param request table
---@return string?
---@return boolean has_changed a header is not as an earlier job saw it
local function key_of(self, request)
  local parts = tables.map(tables.sorted_keys(request), function(name)
    local value = request[name]
    return name .. "\0" .. (type(value) == "table" and table.concat(value, "\0") or tostring(value))
  end)
  local headers, is_complete = core.list_headers(request)
  local has_changed = false
  for path in headers:gmatch "[^\0]+" do
    local digest = core.digest(paths.try_read(path) or "")
    has_changed = has_changed or (self.headers[path] or digest) ~= digest
    parts[#parts + 1], self.headers[path] = path .. digest, digest
  end
  return is_complete and core.digest(table.concat(parts, "\0\0")) or nil, has_changed
end

--- A yield passes through the script's `pcall`. Where none can be made, an error has to do.
---@param self cudalab.Ahead
local function drop(self)
  if coroutine.running() == self.rehearsal.thread and coroutine.isyieldable() then
    coroutine.yield()
  end
  error(DROPPED, 0)
end

---@param self cudalab.Ahead
---@param request table
---@return cudalab.SharedJob
local function start(self, request)
  local key, has_changed = key_of(self, request)
  self.is_blind = self.is_blind or has_changed or not key
  if has_changed then -- the jobs so far may have read either content
    self:cancel()
    self.jobs, self.order = {}, {}
  end
  if self.is_blind and self.rehearsal then
    drop(self)
  end
  if not key then
    return { key = "", handle = self.start(request) }
  elseif not self.jobs[key] then
    self.jobs[key] = { key = key, handle = self.start(request) }
    table.insert(self.order, self.jobs[key])
    if #self.order > MOST_JOBS then
      self.jobs[table.remove(self.order, 1).key] = nil
    end
  end
  return self.jobs[key]
end

---@param self cudalab.Ahead
---@param job cudalab.SharedJob
local function finish(self, job)
  job.output, job.handle = job.output or self.wait(job.handle), nil
end

---@param self cudalab.Ahead
---@param job cudalab.SharedJob
---@return cudalab.CompilerOutput
local function wait(self, job)
  local rehearsal = self.rehearsal
  if not rehearsal then
    self.waits = self.waits + 1
  elseif rehearsal.allowed == 0 then
    drop(self)
  else
    rehearsal.allowed = rehearsal.allowed - 1
  end
  finish(self, job)
  return tables.copy(job.output) --[[@as cudalab.CompilerOutput]]
end

--- Close it in a `<close>` variable.
---@param device cudalab.Device
---@return cudalab.Ahead
function Ahead.open(device)
  local self = setmetatable({ device = device, jobs = {}, order = {}, headers = {}, waits = 0 }, Ahead)
  self.start, self.wait = core.start_compile, core.wait_compile
  core.start_compile = function(request)
    return start(self, request) --[[@as cudalab.Job]]
  end
  core.wait_compile = function(job)
    return wait(self, job --[[@as cudalab.SharedJob]])
  end
  return self
end

--- Waits for the compiler's threads, which would slow down whatever the host takes part in.
function Ahead:settle()
  for _, job in ipairs(self.order) do
    finish(self, job)
  end
end

--- Cancels what has not begun, and waits for the rest: a process must not exit under a running compiler.
function Ahead:cancel()
  local running = 0
  self.order = tables.map(self.order, function(job)
    running = running + (job.handle and 1 or 0)
    if job.handle and running > MOST_RUNNING then
      getmetatable(job.handle).__gc(job.handle)
      self.jobs[job.key] = nil
    end
    return self.jobs[job.key]
  end)
  self:settle()
end

function Ahead:__close()
  core.start_compile, core.wait_compile = self.start, self.wait
  pcall(self.cancel, self)
end

--- Makes the real call.
---@param build function
---@param params table
---@return any
function Ahead:build(build, params)
  local before = self.waits
  local _ <close> = tables.on_close(function()
    self.has_built, self.depth = true, self.waits > before and self.waits - before or self.depth
  end)
  return build(params)
end

--- Whether the call came to its end. An error is left for the real call to raise.
---@param self cudalab.Ahead
---@param build function
---@param params table
---@param allowed integer how many compiles it may wait for
---@return boolean
local function rehearse(self, build, params, allowed)
  local state, newest = core.state, array.last_serial()
  local seeds, messages, said, selected = state.seeds, state.messages, state.said, state.selected
  local thread = coroutine.create(build)
  local _ <close> = tables.on_close(function()
    self.rehearsal, state.seeds, state.selected = nil, seeds, selected
    state.messages, state.said = messages, said
  end)
  self.rehearsal, state.messages, state.said = { thread = thread, allowed = allowed }, false, {}
  local _ <close> = devices.observe(self.device, function(event, item)
    if
      event == "launch"
      or event == "call"
      or (event == "write" and Snapshot.root_of(item).serial <= newest)
    then
      drop(self)
    elseif event == "replay" and core.kind(item) == "graph" then
      drop(self)
    end
  end)
  local _ <close> = tables.on_close(function() -- first, as what the call has left open lies inside the rest
    coroutine.close(thread)
    core.let_yield(nil)
  end)
  core.let_yield(thread)
  local resumed, failure = coroutine.resume(thread, params)
  if not resumed and core.failure_kind(failure) == "interrupted" then
    error(failure, 0)
  end
  return resumed and coroutine.status(thread) == "dead"
end

--- Starts the compiles of these configurations. A build that compiles twice takes two passes.
---@param build function
---@param space cudalab.Space
---@param points integer[]
function Ahead:look(build, space, points)
  if #points == 0 or self.is_blind or (self.has_built and not self.depth) then
    return
  end
  local undo = rollback.save(build)
  for allowed = 0, (self.depth or 1) - 1 do
    for _, point in ipairs(points) do
      local _ <close> = tables.on_close(undo)
      if rehearse(self, build, space:params(point), allowed) and #self.order == 0 or self.is_blind then
        return
      end
    end
  end
end

return Ahead
