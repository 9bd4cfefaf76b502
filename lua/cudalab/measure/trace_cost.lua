--- What tracing itself costs: the same empty launches, timed without it and then with it.

local array = require "cudalab.runtime.array"
local core = require "cudalab.core"
local graph = require "cudalab.runtime.graph"
local module = require "cudalab.compile.module"
local statistics = require "cudalab.analyze.statistics"

local trace_cost = {}

local LAUNCHES, ROUNDS = 200, 5
local COPY_BYTES = 16 << 20

--- In seconds, but for the bandwidth.
---@class cudalab.TraceCost
---@field launch number the host's time to issue one launch, untraced
---@field node number the time of one empty kernel in a graph, untraced
---@field per_launch number what tracing adds to issuing one operation
---@field per_node number what it adds to each operation of a graph
---@field pinned_bandwidth? number of copies to the device, in bytes per second

---@class cudalab.TraceProbes
---@field launch cudalab.Launch
---@field graph cudalab.Graph
---@field pinned_bandwidth? number

---@param action function
---@return number
local function median_seconds(action)
  local seconds = {}
  action()
  for round = 1, ROUNDS do
    local start = core.now()
    action()
    seconds[round] = core.now() - start
  end
  return statistics.median(seconds)
end

---@param device cudalab.Device
---@return cudalab.TraceProbes
local function probes_of(device)
  if not device.probes then
    local code = module.build(device, { source = "__global__ void cudalab_probe() {}" }, { "cudalab_probe" })
    local launch = code:kernel("cudalab_probe"):bind { grid = 1, block = 1 }
    local function repeated(stream)
      for _ = 1, LAUNCHES do
        launch(stream)
      end
    end
    device.probes = { launch = launch, graph = graph.capture_on(device, repeated) }
  end
  return device.probes
end

--- The time of one launch, and of one node of a graph, as things stand.
---@param device cudalab.Device
---@return { launch: number, node: number }
function trace_cost.sample(device)
  local probes = probes_of(device)
  local launch = median_seconds(function()
    for _ = 1, LAUNCHES do
      probes.launch()
    end
    core.sync(device.session)
  end)
  local node = median_seconds(function()
    probes.graph()
    core.sync(device.session)
  end)
  return { launch = launch / LAUNCHES, node = node / LAUNCHES }
end

---@param untraced { launch: number, node: number }
---@param traced { launch: number, node: number }
---@return cudalab.TraceCost
function trace_cost.between(untraced, traced)
  return {
    launch = untraced.launch,
    node = untraced.node,
    per_launch = math.max(traced.launch - untraced.launch, 0),
    per_node = math.max(traced.node - untraced.node, 0),
  }
end

--- What pinning would get a pageable copy. Nil where there is no room to find out.
---@param device cudalab.Device
---@return number?
function trace_cost.pinned_bandwidth(device)
  local probes = probes_of(device)
  local measured, problem = pcall(function()
    local from <close> = array.on(device, "uint8_t", COPY_BYTES, "pinned")
    local to <close> = array.on(device, "uint8_t", COPY_BYTES)
    probes.pinned_bandwidth = probes.pinned_bandwidth
      or COPY_BYTES
        / median_seconds(function()
          core.copy(to, from)
          core.sync(device.session)
        end)
  end)
  if not measured and core.failure_kind(problem) ~= "no_memory" then
    error(problem, 0)
  end
  return probes.pinned_bandwidth
end

return trace_cost
