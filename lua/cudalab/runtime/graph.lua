--- CUDA Graphs. A graph remembers its operations, which keeps alive what they use and lets a profiler or
--- another capture run them one by one.

local class = require "cudalab.runtime.class"
local core = require "cudalab.core"
local devices = require "cudalab.runtime.devices"
local errors = require "cudalab.runtime.errors"
local tables = require "cudalab.runtime.tables"
local work = require "cudalab.runtime.work"

local graph = {}

---@class cudalab.Graph
---@field operations cudalab.Work[] in the order of issue
---@field uses table<userdata, string> how each array is used; launches and their code come as "launch"

---@param self cudalab.Graph
local function check_uses(self)
  for object in pairs(self.uses) do
    if not core.is_alive(object) then
      errors.raise(
        "this graph uses %s that has been freed",
        core.kind(object) == "module" and "a kernel" or core.describe(object)
      )
    end
  end
end

---@param self cudalab.Graph
---@param stream? cudalab.Stream
local function launch(self, stream)
  local device = devices.of(self)
  check_uses(self)
  if device.capture or device.unroll then
    for _, operation in ipairs(self.operations) do
      operation(stream or device.stream)
    end
    return
  end
  if device.observer then
    for object, use in pairs(self.uses) do
      if use ~= "launch" then
        device.observer(use --[[@as "read"|"write"]], object)
      end
    end
    device.observer("replay", self)
    check_uses(self) -- a finaliser may have run meanwhile
  end
  core.launch_graph(self, stream)
end

---@param operations cudalab.Work[]
---@param uses table<userdata, string>
---@return cudalab.Observer
local function recorder(operations, uses)
  local function note(event, subject)
    if event == "read" or event == "write" then
      uses[subject] = uses[subject] == "write" and "write" or event
      return
    end
    operations[#operations + 1] = subject
    if event == "launch" then
      uses[subject], uses[subject.kernel.module.image] = event, event
    end
    for used, use in pairs(event ~= "replay" and subject.uses or {}) do
      note(use, used)
    end
  end
  return note
end

---@param device cudalab.Device
---@param subject cudalab.Work
---@return cudalab.Graph
function graph.capture_on(device, subject)
  local operations, uses = {}, {}
  local stream <close> = core.stream(device.session)
  local _ <close> = devices.hold(device)
  local capture = {}
  local scope = tables.on_close(function()
    device.capture = nil
    core.end_capture(stream, false)
  end)
  core.begin_capture(stream)
  local _ <close> = scope
  device.capture = capture
  local _ <close> = devices.observe(device, recorder(operations, uses))
  work.on(stream, subject)
  if #operations == 0 then
    errors.raise "the work issued nothing to capture; a function must call its launches"
  end
  local captured = core.end_capture(stream, true)
  local fields = core.fields(captured)
  fields.operations, fields.uses = operations, uses
  return captured
end

--- Captures the work instead of running it.
---@param subject cudalab.Work
---@return cudalab.Graph
function graph.capture(subject)
  return graph.capture_on(work.device(work.check(subject, "lab.graph's work")), subject)
end

core.types.graph.__call = core.entry(launch)
class.extend("graph", {}, function(self)
  return ("graph of %d operations"):format(#self.operations)
end)

return graph
