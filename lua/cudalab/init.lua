--- cudalab's public names. doc/reference.md describes them.

local allclose = require "cudalab.runtime.allclose"
local array = require "cudalab.runtime.array"
local core = require "cudalab.core"
local devices = require "cudalab.runtime.devices"
local errors = require "cudalab.runtime.errors"
local graph = require "cudalab.runtime.graph"
local module = require "cudalab.compile.module"
local stream = require "cudalab.runtime.stream"
local work = require "cudalab.runtime.work"

--- The `run` of a module that is loaded when first called.
---@param name string
---@return function
local function instrument(name)
  return function(...)
    return require(name).run(...)
  end
end

local lab = {
  use = devices.use,
  device = devices.describe,
  devices = devices.list,
  messages = errors.set_messages,

  array = array.new,
  read_array = array.read,
  allclose = allclose.test,
  kernel = module.kernel,
  compile = module.compile,
  host = instrument "cudalab.compile.host",

  stream = stream.new,
  on = work.on,
  sync = stream.sync_all,
  elapsed = stream.elapsed,
  graph = graph.capture,

  time = instrument "cudalab.measure.time",
  profile = instrument "cudalab.measure.profile",
  roofs = instrument "cudalab.measure.roofs",
  roofline = instrument "cudalab.measure.roofline",
  hotspots = instrument "cudalab.measure.hotspots",
  texture = instrument "cudalab.runtime.texture",
  trace = instrument "cudalab.measure.trace",
  range = work.range,
  save = instrument "cudalab.report.save",
  load = instrument "cudalab.report.load",
  compare = instrument "cudalab.experiment.compare",
  sweep = instrument "cudalab.experiment.sweep",
  partial = instrument "cudalab.experiment.partial",
  merge = instrument "cudalab.experiment.merge",
}

for name, action in pairs(lab) do
  lab[name] = core.entry(action)
end
lab.version = core.version

return lab
