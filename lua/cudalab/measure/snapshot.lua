--- Saved copies of arrays, so that every run of some work starts from the same inputs.

local array = require "cudalab.runtime.array"
local core = require "cudalab.core"
local errors = require "cudalab.runtime.errors"
local format = require "cudalab.report.format"

---@class cudalab.Snapshot
---@field device cudalab.Device
---@field copies table<cudalab.Array, cudalab.Array> by the array that owns the memory
---@field changed table<cudalab.Array, true> since they were last restored
local Snapshot = {}
Snapshot.__index = Snapshot

---@param device cudalab.Device
---@return cudalab.Snapshot
function Snapshot.new(device)
  local copies = setmetatable({}, { __mode = "k" }) -- a long sweep may make arrays for each row
  return setmetatable({ device = device, copies = copies, changed = {} }, Snapshot)
end

--- The whole allocation that a view lies in.
---@param part cudalab.Array
---@return cudalab.Array
function Snapshot.root_of(part)
  return (select(3, core.extent(part)))
end

--- The array's bits as integers, which compare exactly, NaNs too.
---@param values cudalab.Array
---@return cudalab.Array
function Snapshot.bits_of(values)
  local address, bytes = core.extent(values)
  local wide = address % 8 == 0 and bytes % 8 == 0
  return core.view(values, 0, wide and bytes // 8 or bytes, wide and "uint64_t" or "uint8_t")
end

--- A copy beside the original, or on the host where the device has no room.
---@param device cudalab.Device
---@param original cudalab.Array
---@return cudalab.Array
function Snapshot.copy_of(device, original)
  local memory = original.memory == "device" and "device" or "pageable"
  local made, copy = errors.catch("no_memory", array.on, device, original.type, #original, memory)
  if not made then
    copy = array.on(device, original.type, #original, "pageable")
  end
  core.sync(device.session)
  core.copy(copy, original)
  core.sync(device.session)
  return copy
end

--- Saves the array unless it has been saved before.
---@param root cudalab.Array
function Snapshot:save(root)
  if self.copies[root] then
    return
  end
  self.copies[root] = Snapshot.copy_of(self.device, root)
  if root.memory == "device" and self.copies[root].memory ~= "device" then
    errors.notice(
      "the device has no room for a copy of an array of %s, so it is restored from the host before each "
        .. "sample, which is slow; restore = false avoids that",
      format.bytes((select(2, core.extent(root))))
    )
  end
end

--- Whether the array is not as it was saved. A copy that had to go to the host counts as different.
---@param root cudalab.Array
---@return boolean
function Snapshot:differs(root)
  local copy = self.copies[root]
  if not copy or not core.is_alive(root) then
    return false
  elseif (copy.memory == "device") ~= (root.memory == "device") then
    return true
  end
  local now, before = Snapshot.bits_of(root), Snapshot.bits_of(copy)
  return #now ~= #before or core.compare(now, before, 0, 0).mismatches > 0
end

---@param root cudalab.Array
function Snapshot:mark_changed(root)
  self.changed[root] = self.copies[root] and true
end

--- Issues the copies, and does not wait for them.
---@param stream? cudalab.Stream the current one by default
function Snapshot:restore(stream)
  for root in pairs(self.changed) do
    if core.is_alive(root) then
      core.copy(root, self.copies[root], stream)
    end
    self.changed[root] = nil
  end
end

function Snapshot:free()
  for _, copy in pairs(self.copies) do
    copy:free()
  end
end

return Snapshot
