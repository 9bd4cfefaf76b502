local helpers = require "spec.support.helpers"
local lab = require "cudalab"
local process = require "spec.support.process"

describe("lab.time", function()
  it("uses the device's clock for launches alone, and one clock for a list", function()
    local launch = helpers.add(lab.array("float", 64), 1)
    assert.same({ "device", "cold" }, { lab.time(launch).clock, lab.time(launch).cache })
    local times = lab.time({ launch, lab.graph(launch) }, { max_time = 0.05 })
    assert.same({ 2, "wall", "wall" }, { #times, times[1].clock, times[2].clock })
  end)

  it("gives an estimate on the simulator, and no measured figure", function()
    local _ <close> = helpers.using "sim"
    local n = 1 << 20
    local time = lab.time(helpers.add(lab.array("float", n), 1), { bytes = 8 * n })
    assert.is_true(time.simulated and time.estimate > 8 * n / lab.device().dram_bandwidth)
    for _, field in ipairs { "median", "min", "mean", "low", "high", "samples", "bytes_per_second" } do
      assert.is_nil(time[field])
    end
    assert.matches("^simulated .*%(estimate%)$", tostring(time))
  end)

  it("estimates a warm cache and a graph as quicker", function()
    local _ <close> = helpers.using "sim"
    local n = 1 << 20
    local args = { lab.array("float", n):fill(1), lab.array("float", n), 2, n }
    local launch = helpers.kernel("scale"):bind { threads = n, block = 1024, args = args }
    assert.is_true(lab.time(launch, { cache = "warm" }).estimate < lab.time(launch).estimate)
    local tiny = helpers.add(lab.array("float", 1), 1)
    local function loop()
      for _ = 1, 100 do
        tiny()
      end
    end
    local times = lab.time { loop, lab.graph(loop) }
    assert.is_true(times[2].estimate < times[1].estimate / 2)
  end)

  it("estimates streams that wait for each other as one", function()
    local _ <close> = helpers.using "sim"
    local host, x = lab.array("float", 1 << 20, { memory = "pinned" }), lab.array("float", 1 << 20)
    local side = lab.stream()
    local times = lab.time {
      function()
        host:copy(x:copy(host))
      end,
      function(stream)
        x:copy(host)
        side:wait(stream:record())
        host:copy(x, side)
      end,
    }
    assert.near(times[1].estimate, times[2].estimate, 1e-9)
    helpers.fails("issued nothing", lab.time, function()
      x:sub(1, 0):copy(host:sub(1, 0))
    end)
  end)

  describe("#gpu", function()
    local n = 1 << 26

    it("gives ordered statistics and rates #cupti", function()
      local time = lab.time(helpers.add(lab.array("float", n), 1), { bytes = 8 * n, flops = n, samples = 25 })
      assert.same({ 25, "activity records", false }, { time.samples, time.method, time.simulated })
      assert.is_true(time.min <= time.low and time.low <= time.median and time.median <= time.high)
      assert.same({ 8 * n / time.median, n / time.median }, { time.bytes_per_second, time.flops_per_second })
      assert.is_true(time.bytes_per_second < 1.1 * lab.device().dram_bandwidth)
    end)

    it("covers every stream, on both clocks", function()
      local small, large, side =
        helpers.add(lab.array("float", 1), 1), helpers.add(lab.array("float", n), 1), lab.stream()
      local alone = lab.time(large).min
      for _, clock in ipairs { "device", "wall" } do
        assert.is_true(lab.time(function()
          small()
          large(side)
        end, { clock = clock }).median > 0.9 * alone)
      end
    end)

    it("times copies and graphs on the device", function()
      local to, from = lab.array("float", n), lab.array("float", n)
      local function copy()
        to:copy(from)
      end
      for _, time in ipairs(lab.time({ copy, lab.graph(copy) }, { clock = "device" })) do
        assert.is_true(time.median > 0.7 * 8 * n / lab.device().dram_bandwidth)
      end
    end)

    it("falls back on events without CUPTI", function()
      local result = process.cudalab({
        "-e",
        [[
        local launch, side = require("spec.support.reference").saxpy(), lab.stream()
        local floor = 0.9 * 12 * (1 << 26) / lab.device().dram_bandwidth
        for _, work in ipairs { launch, function() launch(side) end } do
          local time = lab.time(work, { clock = "device" })
          print(time.method, time.median > floor)
        end
        print(lab.profile(launch).unavailable)
      ]],
      }, { env = { CUDALAB_CUPTI = 0 } })
      assert.equal("events\ttrue\nevents\ttrue\nCUDALAB_CUPTI=0 turns CUPTI off. Unset it\n", result.stdout)
    end)

    it("notes another process on the GPU", function()
      local launch = "require('spec.support.reference').tiny_add()"
      lab.array("int", 1)
      helpers.contains(process.cudalab({ "-e", "print(lab.time(" .. launch .. "))" }).stdout, "on the GPU")
    end)

    it("reports an illegal access as the end of the GPU #illegal", function()
      local result = process.cudalab {
        "-e",
        [[
        local kernel = lab.kernel { source = "__global__ void k(int *p) { *p = 1; }" }
        lab.time(kernel:bind { grid = 1, block = 1, args = { false } })
      ]],
      }
      assert.equal(1, result.status)
      helpers.contains(result.stderr, "(command line):2: a kernel accessed memory out of bounds")
    end)

    it("can be interrupted while it waits", function()
      local script = [[
        local source = "__global__ void k() { for (long long end = clock64() + 8e9; clock64() < end;) {} }"
        lab.kernel({ source = source }):bind { grid = 1, block = 1 }()
        io.popen "sleep 0.2; kill -INT $PPID"
        lab.sync()
        print "not interrupted"
      ]]
      local result = process.cudalab { "-e", script }
      assert.same({ 130, "" }, { result.status, result.stdout })
      helpers.contains(result.stderr, "(command line):4: interrupted!")
    end)
  end)
end)
