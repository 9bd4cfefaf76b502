local helpers = require "spec.support.helpers"
local lab = require "cudalab"

local fails = helpers.fails

local SOURCE = [[
static_assert(STEP != 3, "no threes");
__global__ void doubled(const float *in, float *out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = in[i] * (STEP == 2 ? 3 : 2);
}
]]

describe("lab.sweep", function()
  local n, input, out = 4096, nil, nil
  before_each(function()
    input, out = lab.array("float", n):random(), lab.array("float", n)
  end)

  local function build(p)
    local kernel = lab.kernel { source = SOURCE, defines = { STEP = p.step or 1 } }
    return kernel:bind { threads = n, block = p.block, args = { input, out, n } }
  end

  it("goes through the space in sorted order, and makes failures rows", function()
    local result = lab.sweep {
      space = { step = { 1, 2, 3 }, block = { 64, 2048, 128 } },
      where = function(p)
        return p.block == 64 or p.step == 1
      end,
      build = build,
      check = { out },
      bytes = function(p)
        return p.block
      end,
      samples = 6,
    }
    local found = {}
    for index, row in ipairs(result.rows) do
      found[index] = row.name .. " " .. row.status
    end
    assert.same({
      "block=64 step=1 ok",
      "block=64 step=2 wrong",
      "block=64 step=3 compile_error",
      "block=2048 step=1 launch_error",
      "block=128 step=1 ok",
    }, found)
    assert.same({ block = 128, step = 1 }, result.rows[5].params)
    assert.same({ 128, false, 1 }, { result.rows[5].time.bytes, result.ok, result.best.params.step })
    helpers.contains(result, "no threes")
  end)

  it("holds every row against a baseline, which is not ranked", function()
    local result = lab.sweep {
      space = { step = { 2, 1 }, block = { 64 } },
      build = build,
      baseline = helpers.scale(input, out, 2),
      check = { out },
      samples = 6,
    }
    assert.same(
      { 2, "wrong", "ok", "baseline" },
      { #result.rows, result.rows[1].status, result.rows[2].status, result.baseline.name }
    )
    assert.equal(result.rows[2], result.best)
    assert.is_number(result.best.speedup)
  end)

  it("takes the first configuration that runs for its reference", function()
    local result =
      lab.sweep { space = { block = { 2048, 32, 64 } }, build = build, check = { out }, samples = 6 }
    assert.same(
      { "launch_error", "ok", "ok" },
      { result.rows[1].status, result.rows[2].status, result.rows[3].status }
    )
  end)

  it("points out inputs that are all zero", function()
    input:fill(0)
    helpers.contains(lab.sweep { space = { block = { 32, 64 } }, build = build, samples = 6 }, "all zero")
  end)

  it("has no winner where nothing runs", function()
    local result = lab.sweep { space = { block = { 2048 } }, build = build }
    assert.same({ false, {} }, { result.ok, result.ties, result.best })
    helpers.contains(result, "No row passed")
  end)

  it("goes on after a fault on the simulator", function()
    local _ <close> = helpers.using "sim"
    local x = lab.array("float", 64):fill(1)
    local result = lab.sweep {
      space = { n = { 128, 64 } },
      build = function(p)
        return helpers.kernel("add"):bind { threads = p.n, block = 64, args = { x, 1, p.n } }
      end,
      check = { [x] = 2 },
    }
    assert.same({ "fault", "ok" }, { result.rows[1].status, result.rows[2].status })
  end)

  it("stops at a mistake in the script", function()
    fails("attempt to perform arithmetic", lab.sweep, {
      space = { block = { 32 } },
      build = function(p)
        return p.blok * 2
      end,
    })
    fails(
      "what build returns for block=32",
      lab.sweep,
      { space = { block = { 32 } }, build = function() end }
    )
    fails("space.block has no values", lab.sweep, { space = { block = {} }, build = build })
    fails("space.block must be a table", lab.sweep, { space = { block = 32 }, build = build })
    fails(
      "allows no configuration",
      lab.sweep,
      { space = { block = { 32 } }, build = build, where = function() end }
    )
  end)

  it("refuses a vast space at once", function()
    local ten, space = { 1, 2, 3, 4, 5, 6, 7, 8, 9, 10 }, {}
    for axis = 1, 20 do
      space["p" .. axis] = ten
    end
    fails("a sweep takes at most", lab.sweep, { space = space, build = build })
  end)
end)
