--- Tells a simulated device how much of each launch to run.
---
--- A work's first run is a pilot: a launch that proves long stops early, and leaves its arrays half written.
--- Before anything else can meet those arrays, the launch is finished. One that is still unfinished when the
--- work ends is *long*: nothing in the work depends on it, so later runs take only a sample of it, and the
--- harness puts its arrays back.

local accesses = require "cudalab.compile.accesses"
local array = require "cudalab.runtime.array"
local core = require "cudalab.core"
local devices = require "cudalab.runtime.devices"
local errors = require "cudalab.base.errors"
local occupancy = require "cudalab.runtime.occupancy"
local ptx = require "cudalab.compile.ptx"
local tables = require "cudalab.base.tables"

local portions = {}

---@alias cudalab.Roots table<cudalab.Array, "read"|"write">

---@class cudalab.Unfinished
---@field launch cudalab.Launch
---@field packed string[] its arguments, as the work may free it
---@field position integer among the work's launches
---@field roots cudalab.Roots
---@field cluster? integer where its pilot stopped

--- The blocks of a launch that an SM holds at once.
---@param launch cudalab.Launch
---@return integer
function portions.resident_blocks(launch)
  local _, _, blocks = occupancy.of_blocks(launch.kernel, tables.volume(launch.block) // 1 | 0, launch.shared)
  return blocks // launch.kernel.module.device.info.sm_count
end

---@param launch cudalab.Launch
---@param more? cudalab.Roots
---@return cudalab.Roots
local function roots_of(launch, more)
  local roots = tables.copy(more or {})
  for part, how in pairs(launch.uses) do
    local root = array.root(part)
    roots[root] = roots[root] == "write" and "write" or how
  end
  return roots
end

--- Any launch may write what the work reaches through variables and stored pointers, and what its own
--- arguments hide in bytes.
---@param self cudalab.Steering
---@param launch cudalab.Launch
---@return cudalab.Roots
local function known_roots_of(self, launch)
  local roots, given = roots_of(launch), roots_of(launch)
  for root in pairs(self.workload.indirect) do
    roots[root] = "write"
  end
  for _, root in ipairs(self.snapshot.pointers:in_arguments(core.launch_arguments(launch))) do
    roots[root] = given[root] and roots[root] or "write"
  end
  return roots
end

--- A kernel may cast const away, so what its code stores to counts as written too.
---@param self cudalab.Steering
---@param kernel cudalab.Kernel
---@param packed string[] its arguments
---@param roots cudalab.Roots
local function follow_stores(self, kernel, packed, roots)
  local addresses = {}
  self.accesses[kernel] = self.accesses[kernel]
    or accesses.of(ptx.statements(kernel.module.ptx, kernel.symbol))
    or {}
  for _, access in ipairs(self.accesses[kernel]) do
    for word in pairs(access.kind ~= "read" and access.words or {}) do
      local index, offset = word:match "(%d+):(%d+)"
      addresses[#addresses + 1] = (packed[tonumber(index)] or ""):sub(offset + 1, offset + 8)
    end
  end
  for _, root in ipairs(self.snapshot.pointers:in_arguments(addresses)) do
    roots[root] = "write"
  end
end

--- Adds what the roots point to by now, as the work or its set-up may have stored pointers in them. That
--- reads them all, so it is only for a long launch and those after it.
---@param self cudalab.Steering
---@param roots cudalab.Roots
---@return boolean is_complete false where one has been freed, and cannot be searched
local function follow_pointers(self, roots)
  local queue, is_complete = array.sorted(roots), true
  for _, root in ipairs(queue) do -- it grows meanwhile
    local is_searched = not root.is_argument -- a table's arrays are among the launch's uses
    if is_searched and not core.is_alive(root) then
      is_complete = false
    elseif is_searched and array.bytes(root) >= 8 then
      for _, pointee in ipairs(self.snapshot.pointers:within(root)) do
        queue[#queue + 1] = not roots[pointee] and pointee or nil
        roots[pointee] = "write"
      end
    end
  end
  return is_complete
end

--- Whether the harness puts back all that the launch may write, and hears of all that could read it first.
---@param self cudalab.Steering
---@param roots cudalab.Roots
---@return boolean
local function can_mend(self, roots)
  for root, how in pairs(roots) do
    local is_own = root.variable or root.is_captured or (root.is_allocated and root.memory == "device")
    if how == "write" and not (self.snapshot.latest[root] and is_own) then
      return false
    end
  end
  return true
end

---@param one cudalab.Roots
---@param other cudalab.Roots
---@return boolean
local function conflict(one, other)
  for root, how in pairs(one) do
    if other[root] and (how == "write" or other[root] == "write") then
      return true
    end
  end
  return false
end

--- The memory that an event is about to touch. Nil where that may be any. The pilot has settled what a
--- launch's pointers lead to, so a later run only looks for other arguments.
---@param self cudalab.Steering
---@param event cudalab.ObservedEvent
---@param item any
---@return cudalab.Roots?
local function touched_by(self, event, item)
  if event == "launch" and self.is_pilot then
    local roots = known_roots_of(self, item)
    follow_stores(self, item.kernel, core.launch_arguments(item), roots)
    return follow_pointers(self, roots) and roots or nil
  elseif event == "launch" then
    return roots_of(item)
  elseif event == "read" or event == "look" or event == "write" then
    return { [array.root(item)] = event == "write" and "write" or "read" }
  end
  return event ~= "call" and item ~= "graph" and {} or nil
end

---@class cudalab.Steering
---@field device cudalab.Device
---@field workload cudalab.Workload
---@field snapshot cudalab.Snapshot
---@field is_pilot boolean
---@field position integer of the last launch
---@field unfinished cudalab.Unfinished[]
---@field flying? cudalab.Unfinished the last launch, while it is not known whether its pilot stopped
---@field resident table<cudalab.Launch, integer>
---@field accesses table<cudalab.Kernel, cudalab.Access[]>
---@field in_graph? boolean a graph tells of its launches before it runs any, so from there on all run whole

---@param self cudalab.Steering
local function land(self)
  local last = self.flying
  self.flying = nil
  local cluster = last and core.stopped_at(self.device.session)
  if not (last and cluster) then
    return
  end
  follow_stores(self, last.launch.kernel, last.packed, last.roots)
  if follow_pointers(self, last.roots) and can_mend(self, last.roots) then
    last.cluster, self.unfinished[#self.unfinished + 1] = cluster, last
  else
    core.finish_launch(last.launch, cluster)
  end
end

---@param self cudalab.Steering
---@param touched? cudalab.Roots
local function finish_those_in_the_way(self, touched)
  self.unfinished = tables.filter(self.unfinished, function(earlier)
    if touched and not conflict(earlier.roots, touched) then
      return true
    elseif not earlier.cluster then
      errors.raise "the work must launch the same kernels each time it is called, and did not"
    end
    errors.notice(
      "%s is long, but runs in full, as the work goes on to use its arrays; by itself it would be sampled",
      earlier.launch.name
    )
    core.finish_launch(earlier.launch, earlier.cluster)
    return false
  end)
end

---@param self cudalab.Steering
---@param launch cudalab.Launch
local function steer(self, launch)
  local long, portion = self.workload.long[self.position], "whole"
  if self.is_pilot or long then
    local roots = self.is_pilot and known_roots_of(self, launch) or roots_of(launch, long)
    local own =
      { launch = launch, position = self.position, roots = roots, packed = core.launch_arguments(launch) }
    if can_mend(self, roots) and self.is_pilot then
      portion, self.flying = "pilot", own
    elseif can_mend(self, roots) then
      portion, self.unfinished[#self.unfinished + 1] = "sample", own
    end
  end
  self.resident[launch] = self.resident[launch] or portions.resident_blocks(launch)
  core.set_portion(self.device.session, portion, self.resident[launch])
end

---@param self cudalab.Steering
---@param event cudalab.ObservedEvent
---@param item any
local function hear(self, event, item)
  land(self)
  if self.unfinished[1] then
    finish_those_in_the_way(self, touched_by(self, event, item))
  end
  self.in_graph = self.in_graph or (event == "order" and item == "graph")
  if event == "launch" and not self.in_graph then
    self.position = self.position + 1
    steer(self, item)
  end
end

--- Issues the work. A pilot sets its `long`, and must run while releases are held.
---@param workload cudalab.Workload
---@param stream cudalab.Stream
---@param snapshot cudalab.Snapshot
---@param is_pilot boolean
function portions.issue(workload, stream, snapshot, is_pilot)
  local device = devices.of(stream)
  local self = {
    device = device,
    workload = workload,
    snapshot = snapshot,
    is_pilot = is_pilot,
    position = 0,
    unfinished = {},
    resident = {},
    accesses = {},
  }
  local outer = device.observer
  local _ <close> = tables.on_close(function()
    core.set_portion(device.session, "whole")
  end)
  local _ <close> = devices.observe(device, function(event, item, detail)
    if outer then
      outer(event, item, detail)
    end
    hear(self, event, item)
  end)
  workload.work(stream)
  land(self)
  for _, left in ipairs(is_pilot and self.unfinished or {}) do
    workload.long[left.position] = left.roots
    for root, how in pairs(left.roots) do
      if how == "write" then
        workload.changes[root] = true
        snapshot:mark_changed(root)
      end
    end
  end
end

return portions
