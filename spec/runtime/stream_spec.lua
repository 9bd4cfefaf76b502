local helpers = require "spec.support.helpers"
local lab = require "cudalab"

local fails = helpers.fails

describe("streams", function()
  it("are ordered by events", function()
    local n = 1 << 20
    local x, y = lab.array("float", n), lab.array("float", n)
    local first, second = lab.stream(), lab.stream()
    local add, scale = helpers.add(x, 1), helpers.scale(x, y, 2)
    for _ = 1, 10 do
      add(first)
    end
    second:wait(first:record())
    scale(second)
    second:sync()
    assert.is_true(lab.allclose(y, 20))
  end)

  it("are made current by lab.on, until it returns or fails", function()
    local stream, x = lab.stream(), lab.array("float", 4)
    assert.same({ stream, 2 }, { lab.on(stream, function(given)
      return given, 2
    end) })
    assert.has_error(function()
      lab.on(stream, function()
        error "stop"
      end)
    end)
    stream:free()
    helpers.add(x, 1)()
    assert.is_true(lab.allclose(x, 1))
  end)

  it("time the span between two events #gpu", function()
    local stream, launch = lab.stream(), helpers.add(lab.array("float", 1 << 26), 1)
    launch(stream)
    local start = stream:record()
    launch(stream)
    local seconds = lab.elapsed(start, stream:record())
    assert.is_true(seconds > 2 * 4 * (1 << 26) / lab.device().dram_bandwidth * 0.7)
  end)

  it("give no elapsed time on the simulator", function()
    local _ <close> = helpers.using "sim"
    local stream = lab.stream()
    assert.is_nil(lab.elapsed(stream:record(), stream:record()))
  end)
end)

describe("graphs", function()
  it("run nothing until launched, and all of it each time", function()
    local x, y = lab.array("float", 100), lab.array("float", 100)
    local add, wide, noise = helpers.add(x, 1), lab.array("double", 3), lab.array("int", 3)
    local graph = lab.graph(function()
      add()
      add()
      y:copy(x)
      wide:fill(1.5)
      noise:iota()
    end)
    assert.is_true(lab.allclose(x, 0))
    graph()
    graph()
    assert.is_true(lab.allclose(y, 4))
    assert.same({ { 1.5, 1.5, 1.5 }, { 0, 1, 2 } }, { wide:totable(), noise:totable() })
  end)

  it("take forks to other streams, joined or not", function()
    local x, y, z = lab.array("float", 1 << 18), lab.array("float", 1 << 18), lab.array("float", 8)
    local side, loose = lab.stream(), lab.stream()
    local graph = lab.graph(function(stream)
      helpers.add(x, 3)()
      side:wait(stream:record())
      helpers.scale(x, y, 2)(side)
      stream:wait(side:record())
      helpers.add(y, 1)()
      helpers.add(z, 5)(loose)
    end)
    assert.is_true(lab.allclose(z, 0))
    graph()
    assert.is_true(lab.allclose(y, 7))
    assert.is_true(lab.allclose(z, 5))
  end)

  it("take other graphs, and kernels that are compiled on the way", function()
    local x = lab.array("float", 4)
    local inner = lab.graph(helpers.add(x, 1))
    lab.graph(function()
      inner()
      lab
        .kernel({ source = "__global__ void triple(float *x) { x[threadIdx.x] *= 3; }" })
        :bind { grid = 1, block = 4, args = { x } }()
      inner()
    end)()
    assert.is_true(lab.allclose(x, 4))
  end)

  it("refuse what cannot be captured, and leave the device usable", function()
    local x, stream = lab.array("float", 4), lab.stream()
    local launch, early, inside = helpers.add(x, 1), stream:record(), nil
    local actions = {
      ["cannot read an array"] = function()
        return x[1]
      end,
      ["cannot allocate"] = function()
        lab.array("int", 1)
      end,
      ["cannot wait for the device"] = lab.sync,
      ["cannot capture another graph"] = function()
        lab.graph(launch)
      end,
      ["cannot measure"] = function()
        lab.time(launch)
      end,
      ["recorded before it"] = function()
        stream:wait(early)
      end,
    }
    for message, action in pairs(actions) do
      fails(message, lab.graph, function()
        launch(stream)
        inside = stream:record()
        action()
      end)
    end
    fails("issued nothing", lab.graph, function()
      return launch
    end)
    fails("belongs to a graph's capture", stream.wait, stream, inside)
    launch(stream)
    assert.is_true(lab.allclose(x, 1))
  end)
end)
