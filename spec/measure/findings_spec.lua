local helpers = require "spec.support.helpers"
local lab = require "cudalab"
local reference = require "spec.support.reference"

describe("findings", function()
  local function by_id(result)
    local found = {}
    for index, finding in ipairs(result.findings) do
      found[finding.id] = finding
      assert(finding.file and finding.line and finding.evidence and finding.advice, finding.id)
      assert.is_true(index == 1 or (finding.gain or 0) <= (result.findings[index - 1].gain or 0))
    end
    return found
  end

  local function profile(source, given)
    local threads = given.threads or 132 * 2048
    local kernel = lab.kernel { source = source, max_registers = given.max_registers }
    local args = { lab.array("float", threads * (given.each or 1)):random(), 3 }
    return by_id(lab.profile(kernel:bind { threads = threads, block = given.block or 256, args = args }))
  end

  it("rank the larger gain first, and bound it by the other units", function()
    local result = lab.profile(reference.row_sum_by_thread(lab.device().simulated))
    local found = by_id(result)
    assert.same(
      { "uncoalesced", 10, 4 },
      { result.findings[1].id, found.uncoalesced.line, found.small_grid.line }
    )
    assert.is_true(found.uncoalesced.speedup > 4 and found.uncoalesced.speedup <= 8.1)
    assert.near(lab.device().sm_count / 64, found.small_grid.speedup, 0.1)
  end)

  it("name spills", function()
    local kernel = lab.kernel { file = "../../kernels/pressure.cu", max_registers = 32 }
    local x, y = lab.array("float", 64 * 1024), lab.array("float", 64 * 1024)
    local found = by_id(lab.profile(kernel:bind { threads = 1024, block = 256, args = { x, y, 4 } }))
    helpers.contains(found.spills.evidence, kernel.spill_bytes .. " bytes for each thread")
  end)

  it("name an array that is indexed at run time", function()
    local found = profile(
      [[__global__ void k(float *x, int n) {
      int i = blockIdx.x * blockDim.x + threadIdx.x;
      float own[32];
      for (int j = 0; j < 29 + n; j++) own[j] = x[i] + j;
      x[i] = own[(int)(x[i] * 31)];
    }]],
      {}
    )
    assert.same({ 4 }, { found.local_memory.line, found.spills })
  end)

  it("name divergence where it costs", function()
    local found = profile(
      [[__global__ void k(float *x, int n) {
      int i = blockIdx.x * blockDim.x + threadIdx.x;
      float v = x[i];
      if (threadIdx.x % 8 == 0)
        for (int j = 0; j < 400 * n; j++) v = v * v + 0.1f;
      x[i] = v;
    }]],
      {}
    )
    assert.is_true(found.divergence.speedup > 3)
  end)

  it("name low occupancy, and what limits it", function()
    local source = "__global__ void k(float *x, int) { x[blockIdx.x * blockDim.x + threadIdx.x] += 1; }"
    helpers.contains(
      profile(source, { threads = 1 << 22, block = 32 }).low_occupancy.evidence,
      "limited by blocks"
    )
  end)

  it("say when the data fits in L2, and keep the kernel under its roof", function()
    local n = 1 << 22
    local x = lab.array("float", n):random()
    local launch =
      helpers.kernel("scale"):bind { threads = n, block = 512, args = { x, lab.array("float", n), 2, n } }
    local roofline = lab.roofline(launch, { cache = "warm", bytes = 8 * n })
    assert.is_table(by_id(roofline).fits_in_l2)
    assert.is_true(roofline.roof_share <= 1 and roofline.headroom >= 1)
  end)
end)
