local helpers = require "spec.support.helpers"
local lab = require "cudalab"
local sim = require "spec.sim.support"(lab)

local RACE = "race between streams"

local function fill(stream, array, value)
  lab.on(stream, function()
    array:fill(value)
  end)
end

describe("between streams, the simulator", function()
  local first, second, data, produce, consume
  before_each(function()
    lab.sync()
    first, second = lab.stream(), lab.stream()
    produce, data = sim.bind "out[t] = in[t] + n;"
    consume = sim.bind("\n out[t] = in[t + 100];", { input = data })
  end)

  local function assert_races(work, ...)
    local ok, message = pcall(work)
    assert.is_false(ok, "there was no report")
    for _, part in ipairs { RACE, ... } do
      assert.matches(part, message, 1, true)
    end
  end

  it("reports a missing wait with both lines, both threads and the element", function()
    produce(first)
    assert_races(
      function()
        consume(second)
      end,
      ":2, block (0, 0, 0), thread (0, 0, 0): " .. RACE,
      "it reads in[100], which kernel 'test' at (source):1, block (0, 0, 0), thread (100, 0, 0) wrote",
      "stream:wait"
    )
    assert.has_no_error(function()
      produce(second)
    end)
  end)

  local waits = {
    {
      "an event",
      function()
        second:wait(first:record())
      end,
    },
    {
      "the host's wait for the stream",
      function()
        first:sync()
      end,
    },
    { "the host's wait for the device", lab.sync },
    {
      "the host's wait for events",
      function()
        lab.elapsed(second:record(), first:record())
      end,
    },
    {
      "a third stream",
      function()
        local third = lab.stream()
        third:wait(first:record())
        second:wait(third:record())
      end,
    },
  }
  for _, wait in ipairs(waits) do
    it("takes order from " .. wait[1], function()
      produce(first)
      wait[2]()
      consume(second)
      assert.equal(105, data[101])
    end)
  end

  it("remembers a launch behind many later ones", function()
    local other = sim.bind "out[t] = in[t];"
    produce(first)
    for _ = 1, 1000 do
      other(first)
    end
    assert_races(function()
      consume(second)
    end)
  end)

  it("reports copies and fills", function()
    local pinned = lab.array("int", #data, { memory = "pinned" }):fill(3)
    data:copy(pinned, first)
    assert_races(function()
      consume(second)
    end, "which a copy wrote")
    produce(first)
    assert_races(function()
      pinned:copy(data, second)
    end, "a copy: ", "it reads out[0]")
    fill(first, data, 1)
    assert_races(function()
      fill(second, data:sub(3, 4), 2)
    end, "it writes byte 8 of an array of 16384 bytes, which a fill wrote")
  end)

  it("allows other bytes, the same value, and atomics", function()
    sim.bind("((char *)out)[2 * t] = 1;", { output = data })(first)
    sim.bind("((char *)out)[2 * t + 1] = 1;", { output = data })(second)
    fill(second, data:sub(65, 66), 7)
    assert.same({ 0x01010101, 7 }, data:sub(64, 65):totable())
    produce(first)
    produce(second)
    lab.sync()
    local count = sim.bind("atomicAdd(out, 1);", { output = data })
    count(first)
    count(second)
    assert.equal(5 + 256, data[1])
  end)

  for _, stride in ipairs { 2, 3 } do
    it("allows the same value beside an element that changes, at a stride of " .. stride, function()
      local same = ("out[%d * t] = 7;"):format(stride)
      sim.bind(same, { output = data })(first)
      sim.bind(same .. ("out[%d * t + 1] = 9;"):format(stride), { output = data })(second)
      assert.same({ 7, 9 }, data:sub(1, 2):totable())
    end)
  end

  it("allows the same value where a run of stores changes only its other elements", function()
    sim.bind("if (t == 0) out[0] = 7;", { output = data })(first)
    sim.bind("out[t] = 7;", { output = data })(second)
    assert.equal(7, data[2])
  end)

  it("allows many threads of two launches to raise one flag", function()
    local raise = sim.bind("out[0] = n;", { output = data })
    raise(first)
    raise(second)
    assert.equal(5, data[1])
  end)

  for _, index in ipairs { "t", "3 * t", "33 * t % 4096" } do
    it("reports an update in place that happens to change nothing, at " .. index, function()
      local produced = sim.bind(("out[%s] = t;"):format(index), { output = data })
      produced(first)
      produced(second)
      lab.sync()
      produced(first)
      assert_races(function()
        sim.bind(("out[%s] = max(out[%s], 0);"):format(index, index), { output = data })(second)
      end)
    end)
  end

  it("tells bytes from words", function()
    sim.bind("out[2 * t] = 1;", { output = data })(first)
    sim.bind("((char *)out)[8 * t + 4] = 2;", { output = data })(second)
    assert_races(function()
      sim.bind("if (t == 0) ((char *)out)[8 * n + 3] = 2;", { output = data })(second)
    end, "out[10]")
  end)

  it("follows a graph's edges, and only those", function()
    local function graph(waits_for_first)
      return lab.graph(function()
        produce(first)
        if waits_for_first then
          second:wait(first:record())
        end
        consume(second)
      end)
    end
    local sound = graph(true)
    sound(first)
    sound(second)
    assert_races(function()
      fill(first, data, 0)
    end)
    assert_races(graph(false))
  end)

  it("finds nothing where detection is off", function()
    local _ <close> = helpers.setting("CUDALAB_SIM_RACES", 0)
    produce(first)
    consume(second)
    assert.equal(5, data[1])
  end)
end)
