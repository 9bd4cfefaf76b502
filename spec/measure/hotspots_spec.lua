local helpers = require "spec.support.helpers"
local lab = require "cudalab"
local process = require "spec.support.process"
local reference = require "spec.support.reference"

describe("lab.hotspots", function()
  local small = lab.device().simulated

  it("puts the uncoalesced load first", function()
    local hot = lab.hotspots(reference.row_sum_by_thread(small))
    local line, total = hot.lines[1], 0
    assert.same({ 10, "row_sum_by_thread", 0 }, { line.line, line.kernel, line.excess_wavefronts })
    assert.matches("sum %+= values", line.source)
    assert.equal(16384 * (small and 512 or 16384) * 7 // 8, line.excess_sectors)
    assert.equal(not small and "long_scoreboard" or nil, line.stall)
    for _, other in ipairs(hot.lines) do
      total = total + other.share
    end
    assert.near(1, total, 1e-9)
    assert.is_true(line.share > 0.9)
  end)

  it("puts the conflicting shared read first, and says what to do", function()
    local hot = lab.hotspots(reference.transpose_naive(small))
    assert.same({ 20, "bank_conflicts" }, { hot.lines[1].line, hot.findings[1].id })
    assert.matches("\n[%d.]+%% [^\n]* 20 +out%[", tostring(hot))
  end)

  it("follows a function into its header, and leaves out the set-up", function()
    local folder <close> = process.temp_dir()
    local header = folder:write(
      "gather.cuh",
      "__device__ float gather(const float *x, int i) {\r\n  return 2 * x[i * 32];\r\n}\r\n"
    )
    local kernel = lab.kernel {
      include = folder.path,
      source = [[#include "gather.cuh"
      __global__ void k(const float *x, float *y) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        y[i] = gather(x, i);
      }]],
    }
    local x, y = lab.array("float", 1 << 23), lab.array("float", 1 << 18)
    local hot =
      lab.hotspots(kernel:bind { threads = #y, block = 256, args = { x, y } }, { setup = helpers.add(x, 1) })
    assert.same({ header, "  return 2 * x[i * 32];" }, { hot.lines[1].file, hot.lines[1].source })
    for _, line in ipairs(hot.lines) do
      assert.equal("k", line.kernel)
    end
    assert.equal(not small and 4 or nil, hot.lines[1].inlined_at and hot.lines[1].inlined_at[1].line)
  end)

  it("keeps sources that came as strings apart, and says what a limit leaves out", function()
    local x = lab.array("float", 1 << 23)
    local function bind(name, stride)
      local source = "__global__ void %s(float *x) {\n x[(blockIdx.x * 256 + threadIdx.x) * %d] += 1; }"
      return lab
        .kernel({ source = source:format(name, stride) })
        :bind { grid = 1024, block = 256, args = { x } }
    end
    local wide, narrow = bind("wide", 32), bind("narrow", 1)
    local function work()
      wide()
      narrow()
    end
    assert.matches("%* 32%]", lab.hotspots(work).lines[1].source)
    helpers.contains(lab.hotspots(work, { limit = 1 }), "the first 1 of 2 launches")
  end)

  it("gives the SASS on request, with the load that a stall waits for #gpu", function()
    local launch = reference.row_sum_by_thread()
    assert.is_nil(lab.hotspots(launch).lines[1].sass)
    local line = lab.hotspots(lab.graph(launch), { sass = true }).lines[1]
    assert.matches("^LDG", line.waits_for.text)
    assert.is_true(#line.sass > 16)
  end)
end)
