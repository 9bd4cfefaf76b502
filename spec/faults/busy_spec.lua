-- A GPU has one set of counters, and a monitor or another cudalab may be using it.

local core = require "cudalab.core"
local devices = require "cudalab.runtime.devices"
local helpers = require "spec.support.helpers"
local lab = require "cudalab"
local process = require "spec.support.process"
local stand_in = require "spec.faults.stand_in"

local SCRIPT = [[
  local source = "__global__ void k(float *x) { x[(blockIdx.x * 64 + threadIdx.x) * 8] += 1; }"
  local launch = lab.kernel({ source = source }):bind {
    threads = 4096,
    block = 64,
    args = { lab.array("float", 8 * 4096) },
  }
  for _ = 1, 2 do
    local hot, profile = lab.hotspots(launch), lab.profile(launch)
    assert(hot.lines[1].line == 1 and profile.sectors_per_request == 32)
    print(hot.counted_by, profile.counted_by, lab.time(launch, { samples = 6 }).method)
  end
]]

local function assert_gives(line, notice, env)
  local result = process.cudalab({ "-e", SCRIPT }, { env = env })
  assert.same({ 0, line:rep(2) }, { result.status, result.stdout }, result.stderr)
  assert.matches("^cudalab: no counters: [^\n]*" .. notice .. "[^\n]*\n$", result.stderr)
end

describe("where another program has the counters, the simulator counts", function()
  local BOTH = "simulator\tsimulator\tactivity records\n"

  it("if it had them first", function()
    assert_gives(BOTH, "Pause it", stand_in.env { STAND_IN_RIVAL = "early" })
  end)

  it("if it takes them as a pass begins", function()
    local line = "nil\tsimulator\tactivity records\n"
    assert_gives(line, "at the same moment", stand_in.env { STAND_IN_RIVAL = "late" })
  end)

  it("beside a real one #gpu #cupti", function()
    local launch, device = helpers.add(lab.array("float", 64), 1), devices.current()
    local sampler <close> = core.open_collector(device.session, "samples", { period = 20 })
    core.begin_span(sampler, device.stream, false)
    launch()
    core.end_span(sampler, device.stream)
    assert_gives(BOTH, "Pause it")
  end)
end)
