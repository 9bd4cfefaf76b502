local helpers = require "spec.support.helpers"
local lab = require "cudalab"
local process = require "spec.support.process"
local reference = require "spec.support.reference"

local STRIDED = [[
__global__ void strided(const float *in, float *out, int stride) {
  __shared__ float tile[1024];
  tile[threadIdx.x * stride] = in[threadIdx.x * stride];
  __syncthreads();
  out[threadIdx.x] = tile[threadIdx.x / 32] * 3.0f + 1.0f;
}
]]

describe("lab.profile", function()
  local function strided(stride)
    local args = { lab.array("float", 1024), lab.array("float", 32), stride }
    return lab.kernel({ source = STRIDED }):bind { grid = 10, block = 32, args = args }
  end

  it("counts conflicts, sectors and FLOPs exactly, for each work of a list", function()
    for index, profile in ipairs(lab.profile { strided(1), strided(2), strided(32) }) do
      local ways, sectors = ({ 1, 2, 32 })[index], ({ 4, 8, 32 })[index]
      assert.same({ 10 * (ways - 1), 10 * (ways + 1), sectors, 10 * (sectors + 4), 640 }, {
        profile.bank_conflicts,
        profile.shared_wavefronts,
        profile.sectors_per_request,
        profile.global_sectors,
        profile.flops,
      })
    end
  end)

  it("names the line to change #lifelike", function()
    local found = {}
    for _, finding in ipairs(lab.profile(strided(32)).findings) do
      found[finding.id] = finding
    end
    assert.same({ 3, 3 }, { found.bank_conflicts.line, found.uncoalesced.line })
    assert.equal("(source):3 accesses shared memory with 32-way bank conflicts", found.bank_conflicts.message)
  end)

  it("tells the launches of a function or a graph apart, and adds them up", function()
    local x = lab.array("float", 128)
    local first, second, add = strided(2), strided(4), helpers.add(x, 1)
    local function work()
      first()
      x:fill(1)
      add()
      second()
    end
    for _, profile in ipairs(lab.profile { work, lab.graph(work) }) do
      local kernels = profile.kernels
      assert.same({ "strided", "add", "strided" }, { kernels[1].name, kernels[2].name, kernels[3].name })
      assert.same({ 10, 0, 30, 40 }, {
        kernels[1].bank_conflicts,
        kernels[2].bank_conflicts,
        kernels[3].bank_conflicts,
        profile.bank_conflicts,
      })
      assert.equal(2 * 640 + 128, profile.flops)
    end
  end)

  it("takes the launches that match, up to a limit", function()
    local add, first, last = helpers.add(lab.array("float", 128), 1), strided(2), strided(4)
    local function work()
      first()
      for _ = 1, 100 do
        add()
      end
      last()
    end
    local matched = lab.profile(work, { kernels = "^str" })
    assert.same({ 2, 40 }, { #matched.kernels, matched.bank_conflicts })
    local limited = lab.profile(work, { kernels = "add", limit = 3 })
    assert.same({ 3, 100, 3 * 128 }, { #limited.kernels, limited.launches, limited.flops })
    helpers.contains(limited, "the first 3 of 100 launches")
    helpers.fails(
      "no kernel matches 'sub'; the work launches: add, strided",
      lab.profile,
      work,
      { kernels = "sub" }
    )
  end)

  it("leaves nil what it did not obtain", function()
    local x = lab.array("float", 8)
    local profile = lab.profile(function()
      x:fill(1)
    end)
    assert.same({ 0 }, { #profile.kernels, profile.flops, profile.bank_conflicts, profile.dram_bytes })
    local empty = lab.kernel { source = "__global__ void k() {}" }
    assert.is_nil(lab.profile(empty:bind { grid = 1, block = 1 }).sectors_per_request)
  end)

  it("counts half arithmetic, and not conversions #lifelike", function()
    local function flops(body)
      local kernel = lab.kernel {
        source = "#include <cuda_fp16.h>\n__global__ void k(__half2 *x, float *y) {"
          .. "int i = threadIdx.x; "
          .. body
          .. "; }",
      }
      return lab.profile(
        kernel:bind { grid = 1, block = 32, args = { lab.array("half", 64), lab.array("float", 32) } }
      ).flops
    end
    assert.equal(0, flops "y[i] = __low2float(x[i])")
    assert.equal(128, flops "x[i] = __hfma2(x[i], x[i], x[i])")
  end)

  it("counts one kernel's halves apart from its neighbour's #lifelike", function()
    local module = lab.compile {
      source = [[#include <cuda_fp16.h>
      __global__ void one(__half *x) { x[threadIdx.x] = __hmul(x[threadIdx.x], x[32]); }
      __global__ void two(__half2 *x) { x[threadIdx.x] = __hmul2(x[threadIdx.x], x[32]); }]],
    }
    local args = { lab.array("half", 128) }
    local kernel = lab.profile(module:kernel("one"):bind { grid = 1, block = 32, args = args }).kernels[1]
    assert.same({ 1, 32 }, { kernel.half_lanes, kernel.flops })
  end)

  describe("#gpu", function()
    it("reads any metric by CUPTI's name, and warns of one that the chip lacks", function()
      helpers.listen()
      local sectors = "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum"
      local profile = lab.profile(strided(32), { metrics = { sectors, "no__such.sum", "dram__bytes_read" } })
      assert.same({ [sectors] = 320 }, profile.metrics)
      assert.is_nil(profile.flops)
      assert.equal(2, #helpers.messages)
    end)

    it("finds the same occupancy among many metrics as alone", function()
      local name, launch = "sm__warps_active.avg.pct_of_peak_sustained_active", reference.transpose_padded()
      local alone = lab.profile(launch, { metrics = { name } }).kernels[1].metrics[name]
      local launches, many = { launch, launch, launch, launch }, require("cudalab.measure.metrics").standard()
      for _, profile in ipairs(lab.profile(launches)) do
        assert.near(alone, 100 * profile.occupancy.achieved, 1)
      end
      for _, profile in ipairs(lab.profile(launches, { metrics = many })) do
        assert.near(alone, profile.kernels[1].metrics[name], 1)
      end
    end)

    it("charges the first of many launches no more than the others", function()
      local written, launch = "dram__bytes_write.sum", reference.transpose_padded()
      for _, count in ipairs { 3, 40 } do
        local launches = {}
        for index = 1, count do
          launches[index] = launch
        end
        local profiles = lab.profile(launches, { metrics = { written } })
        assert.near(1, profiles[1].metrics[written] / profiles[count].metrics[written], 0.02)
      end
    end)

    it("counts the tensor cores' FLOPs", function()
      local source = [[
        #include <cuda_bf16.h>
        #include <mma.h>
        using namespace nvcuda::wmma;
        __global__ void product(const INPUT *in, float *out) {
          fragment<matrix_a, 16, 16, 16, INPUT, row_major> a;
          fragment<matrix_b, 16, 16, 16, INPUT, col_major> b;
          fragment<accumulator, 16, 16, 16, float> c;
          fill_fragment(c, 0);
          load_matrix_sync(a, in, 16);
          load_matrix_sync(b, in, 16);
          mma_sync(c, a, b, c);
          store_matrix_sync(out, c, 16, mem_row_major);
        }]]
      for element_type, name in pairs { half = "__half", bfloat16 = "__nv_bfloat16" } do
        local kernel = lab.kernel { source = source, name = "product", defines = { INPUT = name } }
        local args = { lab.array(element_type, 256), lab.array("float", 256) }
        assert.equal(2 * 16 * 16 * 16, lab.profile(kernel:bind { grid = 1, block = 32, args = args }).flops)
      end
    end)

    it("lets the process end cleanly", function()
      local script = "lab.profile(require('spec.support.reference').tiny_add())"
      assert.same({ status = 0, stdout = "", stderr = "" }, process.cudalab { "-e", script })
    end)

    it("gives stalls and achieved occupancy", function()
      local profile = lab.profile(reference.saxpy())
      assert.is_true(profile.stalls.long_scoreboard > 0.5)
      assert.is_true(
        profile.occupancy.achieved > 0.5 and profile.occupancy.achieved <= profile.occupancy.theoretical
      )
    end)

    it("refuses work that changes between passes", function()
      local a, b, runs = strided(1), helpers.add(lab.array("float", 1), 1), 0
      helpers.fails("same kernels each time", lab.profile, function()
        runs = runs + 1
        local _ = (runs > 20 and b or a)()
      end)
      assert.equal(0, lab.profile(a).bank_conflicts)
    end)

    it("lets the simulator count where counters are forbidden", function()
      local result = process.cudalab({
        "-e",
        [[
        local n, launch = 1 << 26, require("spec.support.reference").saxpy()
        local compared = lab.compare { variants = { only = launch }, profile = true }
        local roofline = lab.roofline(launch, { flops = 2 * n, bytes = 12 * n })
        local row = compared.best
        print(compared.ok, row.time.method, row.profile.flops == 2 * n, roofline.verdict, roofline.limiter)
      ]],
      }, { env = { LD_PRELOAD = process.build .. "/spec/no_counters.so" } })
      local limiter = lab.profile(reference.saxpy()).limiter
      assert.equal(("true\tactivity records\ttrue\tmemory-bound\t%s\n"):format(limiter), result.stdout)
      assert.matches(
        "^cudalab: no counters: [^\n]*NVreg_RestrictProfilingToAdminUsers[^\n]*\n$",
        result.stderr
      )
    end)
  end)
end)

describe("lab.roofline", function()
  for _, case in ipairs(reference.cases) do
    it("judges " .. case.name .. " #lifelike", function()
      local simulated = lab.device().simulated
      local roofline = lab.roofline(case.build(simulated))
      local relaxed = setmetatable({}, { __index = case })
      if simulated and case.findings[1] == "at_roof" then
        relaxed.findings, relaxed.only = {}, false -- at this size, starting the kernel takes a share
      end
      assert.is_nil(reference.mismatch(relaxed, roofline))
      collectgarbage()
    end)
  end

  it("prefers declared amounts, and keeps the counted ones", function()
    local roofline = lab.roofline(helpers.add(lab.array("float", 1024), 1), { flops = 10, bytes = 40 })
    assert.same({ 0.25, 1024 }, { roofline.intensity, roofline.counted.flops })
  end)

  it("gives a point for each kernel, and the verdict of the longest #lifelike", function()
    local simulated = lab.device().simulated
    local short, long = reference.tiny_add(), reference.transpose_naive(simulated)
    local roofline = lab.roofline(function()
      short()
      long()
    end)
    assert.same(
      { "launch", "shared", "shared" },
      { roofline.points[1].limiter, roofline.points[2].limiter, roofline.limiter }
    )
  end)

  it("holds declared amounts against the chosen kernels' time alone", function()
    local short, long = helpers.add(lab.array("float", 1024), 1), reference.transpose_naive(true)
    local roofline = lab.roofline(function()
      short()
      long()
    end, { kernels = "add", flops = 1024 })
    local point = roofline.points[1]
    assert.equal(point.time or point.estimate, roofline.time or roofline.estimate)
  end)

  it("holds double precision against its own roof", function()
    local kernel = lab.kernel { source = "__global__ void k(double *x) { x[threadIdx.x] *= 3; }" }
    local roofline = lab.roofline(kernel:bind { grid = 1, block = 32, args = { lab.array("double", 32) } })
    assert.same({ "fp64", lab.roofs().ridge.fp64 }, { roofline.precision, roofline.ridge })
  end)
end)

describe("lab.roofs", function()
  it("are the published peaks on the simulator", function()
    local _ <close> = helpers.using "sim:a100"
    local roofs = lab.roofs()
    assert.near(19.5e12, roofs.fp32, 0.1e12)
    assert.near(9.7e12, roofs.fp64, 0.1e12)
    assert.not_matches("measured", tostring(roofs))
  end)

  it("are measured below the theoretical ones, and kept #gpu", function()
    local roofs = lab.roofs { refresh = true }
    for _, name in ipairs { "dram", "fp32", "fp64" } do
      assert.is_true(roofs[name] <= roofs.theoretical[name] * 1.01 and roofs[name] > 0)
    end
    assert.same(roofs, lab.roofs())
  end)
end)
