local helpers = require "spec.support.helpers"
local lab = require "cudalab"

local fails = helpers.fails

describe("a function that cudalab calls", function()
  local x, launch
  before_each(function()
    x = lab.array("float", { 5 })
    launch = helpers.add(x, 1)
  end)

  local CALLERS = {
    time = lab.time,
    graph = lab.graph,
    trace = lab.trace,
    on = function(work)
      lab.on(lab.stream(), work)
    end,
    range = function(work)
      lab.range("phase", work)
    end,
    compare = function(work)
      lab.compare { variants = { { "only", launch } }, check = work }
    end,
    sweep = function(work)
      lab.sweep { space = { n = { 1, 2 } }, build = work }
    end,
  }
  for name, caller in pairs(CALLERS) do
    local tag = name == "trace" and " #cupti" or ""
    it("cannot leave lab." .. name .. " suspended in a coroutine" .. tag, function()
      local resumed, failure = coroutine.resume(coroutine.create(caller), function()
        coroutine.yield()
      end)
      assert.is_false(resumed)
      assert.matches("misuse_spec.lua:%d+: a function that cudalab calls cannot yield", failure)
      launch()
      assert.same({ 6, "time" }, { x[1], lab.time(launch, { samples = 6 }).kind })
    end)
  end

  it("may run coroutines of its own, and be called from one", function()
    local step = coroutine.wrap(function()
      while true do
        coroutine.yield(launch())
      end
    end)
    local timed = coroutine.wrap(lab.time)(function()
      step()
    end, { samples = 6 })
    assert.same({ 5, "time" }, { x[1], timed.kind })
  end)

  it("cannot free cudalab's own stream", function()
    fails("cudalab's own", lab.time, function(stream)
      local _ <close> = stream
      launch()
    end)
    fails("cudalab's own", lab.range, "phase", function(stream)
      stream:free()
    end)
    assert.equal(5, x[1])
  end)

  it("loses no input by freeing the stream that it is measured on", function()
    fails("has been freed", lab.on, lab.stream(), function()
      lab.time(function(stream)
        launch()
        stream:free()
      end)
    end)
    assert.equal(5, x[1])
  end)

  it("may raise nil or false as a set-up", function()
    for _, failure in ipairs { {}, { false } } do
      local function setup()
        launch()
        error(failure[1])
      end
      assert.is_false((pcall(lab.time, launch, { setup = setup })))
      assert.same({ 5, "time" }, { x[1], lab.time(launch, { samples = 6 }).kind })
    end
  end)
end)

describe("a table with a metatable", function()
  local function with_default(entries)
    return setmetatable(entries, {
      __index = function()
        return 1
      end,
    })
  end

  local function with_length(entries, length)
    return setmetatable(entries, {
      __len = function()
        return length
      end,
    })
  end

  it("is a list of its entries, whatever it says of others", function()
    local x = lab.array("float", with_length({ 1, 2 }, "three"))
    assert.is_true(lab.allclose(x, with_default { 1, 2 }))
    assert.same({ 3, 4 }, x:copy(with_length({ 3, 4 }, -1)):totable())
    assert.equal(1, #lab.time(with_default { helpers.add(x, 1) }, { samples = 6 }))
    local add = helpers.kernel "add"
    assert.equal(add:occupancy(64), (add:occupancy(with_length({ 8, 8 }, "three"))))
    fails("empty list", lab.time, with_length({}, -1))
  end)

  it("may stand for a list, or inherit options", function()
    local proxy = with_default {}
    getmetatable(proxy).__len = function()
      return 2
    end
    local x = lab.array("int", proxy, setmetatable({}, { __index = { memory = "pinned" } }))
    assert.same({ { 1, 1 }, "pinned" }, { x:totable(), x.memory })
  end)
end)

describe("a NUL", function()
  it("ends neither a type's name nor an error", function()
    fails("unknown element type 'float\\0x' (did you mean 'float'?)", lab.array, "float\0x", 1)
  end)

  it("is refused in a list of names or options", function()
    local launch = helpers.add(lab.array("float", 1), 1)
    fails("metrics[1] holds a NUL", lab.profile, launch, { metrics = "dram__bytes_read.sum\0x" })
    fails("options[1] holds a NUL", lab.kernel, { source = "", options = { "-G\0x" } })
  end)
end)
