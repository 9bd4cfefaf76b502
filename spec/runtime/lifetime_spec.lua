local helpers = require "spec.support.helpers"
local lab = require "cudalab"
local process = require "spec.support.process"

local fails = helpers.fails

describe("lifetimes", function()
  it("end with free or <close>, and use afterwards is an error", function()
    local array, view, launch, graph
    do
      local scoped <close> = lab.array("float", 8)
      array, view, launch = scoped, scoped:sub(2), helpers.add(scoped, 1)
      graph = lab.graph(launch)
    end
    array:free()
    fails("this array has been freed", array.totable, array)
    fails("depends on an array that has been freed", view.totable, view)
    fails("uses an array that has been freed", launch)
    fails("uses an array that has been freed", graph)
    fails("has been freed", helpers.add, array, 1)
    assert.equal("freed array", tostring(array))
  end)

  it("hold for streams, events, launches and graphs", function()
    local launch, stream = helpers.add(lab.array("float", 1), 1), lab.stream()
    local event, graph = stream:record(), lab.graph(launch)
    event:free()
    fails("this event has been freed", stream.wait, stream, event)
    fails("current stream has been freed", lab.on, stream, function()
      stream:free()
      launch()
    end)
    fails("this stream has been freed", launch, stream)
    graph:free()
    fails("this graph has been freed", graph)
    launch:free()
    fails("this launch has been freed", launch)
  end)

  it("hold for kernels and modules", function()
    local kernel = lab.kernel { source = "__device__ int count; __global__ void bump() { count++; }" }
    local launch, count = kernel:bind { grid = 1, block = 1 }, kernel.module:symbol("count", "int")
    local graph = lab.graph(launch)
    kernel:free()
    fails("depends on a module that has been freed", launch)
    fails("that has been freed", count.totable, count)
    fails("uses a kernel that has been freed", graph)
    fails("this kernel has been freed", kernel.bind, kernel, {})
  end)

  it("let a freed view leave its array alone", function()
    local array = lab.array("int", { 1, 2 })
    array:sub(1):free()
    assert.same({ 1, 2 }, array:totable())
  end)

  it("last for as long as a launch, a graph or a view needs them", function()
    local out = lab.array("float", 64)
    local graph = lab.graph(helpers.scale(lab.array("float", 64):fill(3), out, 2))
    local view = lab.array("int", { 4, 5 }):sub(2)
    collectgarbage()
    collectgarbage()
    lab.array("float", 64):fill(9)
    graph()
    assert.is_true(lab.allclose(out, 6))
    assert.equal(5, view[1])
  end)

  it("may end during a capture without spoiling it", function()
    local x = lab.array("float", 4)
    local launch = helpers.add(x, 1)
    local garbage = {
      lab.array("float", 1 << 20),
      lab.array("int", 9, { memory = "pinned" }),
      lab.stream(),
      lab.graph(launch),
    }
    local explicit = lab.array("float", 4)
    lab.graph(function()
      launch()
      repeat
      until not table.remove(garbage)
      collectgarbage()
      explicit:free()
      launch()
    end)()
    assert.is_true(lab.allclose(x, 2))
  end)

  it("end in a safe order when the state closes", function()
    local result = process.cudalab {
      "-e",
      [[
      lab.messages(false)
      local function use() print(pcall(lab.array, "int", 1)) print(pcall(a.totable, a)) end
      early = setmetatable({}, { __gc = use })
      a = lab.array("int", 4)
      g = lab.graph(function() a:fill(1) end)
    ]],
    }
    assert.equal(0, result.status)
    assert.matches("^false.*closed\nfalse.*freed\n$", result.stdout)
  end)

  it("end early where an allocation would fail #gpu", function()
    collectgarbage "stop"
    finally(function()
      collectgarbage "restart"
    end)
    local count = lab.device().memory_bytes // 3
    for _ = 1, 5 do
      assert.equal(count, #lab.array("uint8_t", count))
    end
    collectgarbage()
  end)
end)
