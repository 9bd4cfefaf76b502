-- Long launches on the simulator. A small budget makes these long.

local process = require "spec.support.process"

local PRELUDE = [[
  local assert = require "luassert"
  local module = lab.compile { source = [=[
    __device__ void work(float *x, int block, int trips) {
      float *own = x + block * 32 + threadIdx.x, value = *own;
      #pragma unroll 1
      for (int i = 0; i < trips; i++) value = value * 0.5f + 1;
      *own = value;
    }
    #define BLOCK (blockIdx.y * gridDim.x + blockIdx.x)
    __global__ void ragged(float *x, int width, int height) {
      if (blockIdx.x * 32 + threadIdx.x < width) work(x, BLOCK, min(height - 16 * (int)blockIdx.y, 16));
    }
    __global__ void persistent(float *x, int tiles) {
      for (int tile = blockIdx.x; tile < tiles; tile += gridDim.x) work(x, tile, 300);
    }
    __global__ void causal(float *x) { work(x, BLOCK, blockIdx.x + 1); }
    __global__ void triangle(float *x) { if (blockIdx.x <= blockIdx.y) work(x, BLOCK, 20); }
    __global__ void uneven(float *x, const float *trips) { work(x, BLOCK, sqrtf(trips[BLOCK]) * 2); }
    __global__ void first_alone(float *x) { work(x, BLOCK, BLOCK ? 0 : 2000); }
    __global__ void queue(float *x, int *next) {
      work(x, __shfl_sync(~0u, threadIdx.x ? 0 : atomicAdd(next, 1), 0), 20);
    }
    __global__ void staged(float *x) {
      __shared__ float trips[32];
      trips[threadIdx.x] = x[threadIdx.x] * 2 + 20;
      __syncthreads();
      work(x + 32, BLOCK, trips[0]);
    }
    __global__ void fill(float *x) { x[BLOCK * 32 + threadIdx.x] = 1; work(x, BLOCK, 20); }
    __global__ void cast(const float *x) { work((float *)x, BLOCK, 20); }
    __global__ void columns(float *x) {
      __shared__ float tile[32][32];
      for (int i = 0; i < 32; i++) tile[threadIdx.x][i] = i;
      __syncthreads();
      x[BLOCK * 32 + threadIdx.x] = tile[blockIdx.x % 32][threadIdx.x];
    }
    __global__ void link(float **to, float *x) { *to = x; }
    __global__ void fill_through(float **x) { work(*x, BLOCK, 20); }
    __global__ void peek_through(float **x, float *seen) { *seen = (*x)[3000 * 32]; }
    __global__ void late_fault(float *x, int last) { work(x, BLOCK == last ? 1 << 20 : BLOCK, 20); }
  ]=] }
  local x = lab.array("float", 4200 * 32)
  local function bind(name, grid, ...)
    return module:kernel(name):bind { grid = grid, block = 32, args = { ... } }
  end
  local function both(work)
    return lab.profile(work), lab.profile(work, { exact = true })
  end
]]

local function run(code, env)
  env = env or {}
  env.CUDALAB_DEVICE, env.CUDALAB_SIM_BUDGET = "sim", env.CUDALAB_SIM_BUDGET or 100000
  local result = process.cudalab({ "-e", PRELUDE .. code }, { env = env })
  assert.same({ 0, "" }, { result.status, result.status ~= 0 and result.stderr or "" })
  return result
end

describe("a sample of a long launch", function()
  it("has the exact counts of ragged edges, of a step, and of what follows from floats in memory", function()
    run [[
      for _, launch in ipairs {
        bind("ragged", { 64, 60 }, x, 64 * 32 - 19, 60 * 16 - 5),
        bind("persistent", 132, x, 132 * 3 + 47),
        bind("staged", 4000, x),
      } do
        local sampled, exact = both(launch)
        assert.is_nil(exact.sample)
        assert.is_true(4 * sampled.sample.blocks <= sampled.sample.of)
        assert.same({ exact.counts, 0 }, { sampled.counts, sampled.sample.spread })
        assert.same(exact.kernels[1].lines, sampled.kernels[1].lines)
        assert.near(exact.dram_bytes, sampled.dram_bytes, 0.02 * exact.dram_bytes)
        assert.near(exact.estimate, sampled.estimate, 0.05 * exact.estimate)
      end
    ]]
  end)

  it("is near, and within its spread, for a slope, a triangle and uneven data", function()
    run [[
      local trips = lab.array("float", 4096):random { max = 400 }
      for launch, near in pairs {
        [bind("causal", { 64, 64 }, x)] = 0.001,
        [bind("triangle", { 64, 64 }, x)] = 0.02,
        [bind("uneven", 4096, x, trips)] = 0.05,
      } do
        local sampled, exact = both(launch)
        local off = math.abs(sampled.flops / exact.flops - 1)
        assert(off <= math.min(near, sampled.sample.spreads.flops_fp32 or 0) and sampled.sample.spread < 0.2,
          ("%s is %g off, with a spread of %g"):format(launch.name, off, sampled.sample.spread))
      end
    ]]
  end)

  it("is the same on any number of threads", function()
    local code = [[
      local profile = lab.profile(bind("triangle", { 64, 64 }, x))
      print(profile.counts.instructions, profile.dram_bytes, profile.estimate)
      print(profile.sample.spread, profile.sample.blocks)
    ]]
    assert.equal(run(code, { CUDALAB_SIM_THREADS = 1 }).stdout, run(code, { CUDALAB_SIM_THREADS = 5 }).stdout)
  end)

  it("knows what the blocks that did not run share in L2", function()
    run [[
      local product = lab.kernel { source = [=[__global__ void k(const float4 *a, const float4 *b, float *c) {
        float sum = 0;
        for (int i = threadIdx.x; i < 1024; i += 32)
          sum += a[blockIdx.y * 1024 + i].x * b[blockIdx.x * 1024 + i].x;
        c[(blockIdx.y * gridDim.x + blockIdx.x) * 32 + threadIdx.x] = sum;
      }]=] }
      for _, case in ipairs { { 32, 1 }, { 512, 2 } } do
        lab.use "sim:t4"
        local a, b = lab.array("float", 4096 * 32), lab.array("float", 4096 * case[1])
        local kernel = lab.kernel { source = product.module.unit.source }
        local args = { a, b, lab.array("float", 32 * 32 * case[1]) }
        local launch = kernel:bind { grid = { case[1], case[1] == 32 and 32 or 8 }, block = 32, args = args }
        local sampled, exact = both(launch)
        assert.is_true(exact.dram_read_bytes >= case[2] * 4 * #b)
        assert.near(exact.dram_read_bytes, sampled.dram_read_bytes, 0.25 * exact.dram_read_bytes)
        local warm = lab.profile(launch, { cache = "warm" })
        assert.is_true(warm.dram_read_bytes <= (case[2] - 1) * sampled.dram_read_bytes)
      end
    ]]
  end)

  it(
    "is not taken of a short launch, of blocks that share a queue, or where the arrays are not put back",
    function()
      run [[
      assert.is_nil(lab.profile(bind("fill", 100, x)).sample)
      assert.is_nil(lab.profile(bind("first_alone", 1000, x)).sample)
      assert.is_nil(lab.profile(bind("queue", 4096, x, lab.array("int", 1))).sample)
      assert.is_nil(lab.profile(bind("fill", 4096, x), { restore = false }).sample)
      assert.same({ x[1], x[1] }, { x[2000 * 32], x[4096 * 32] })
      assert.is_true(x[1] > 1)
    ]]
      run([[assert.is_nil(lab.profile(bind("fill", 4096, x)).sample)]], { CUDALAB_SIM_BUDGET = 0 })
    end
  )

  it("leaves the arrays as they were, after a fault in an edge too", function()
    run [[
      x:iota()
      local before = x:bytes()
      for _, instrument in ipairs { "time", "profile", "roofline", "hotspots" } do
        assert.is_table(lab[instrument](bind("fill", 4096, x), { cache = "warm" }).sample)
        assert(x:bytes() == before, instrument)
      end
      assert.matches("out%-of%-bounds", select(2, pcall(lab.profile, bind("late_fault", 4096, x, 4095))))
      assert(x:bytes() == before)
    ]]
  end)

  it("is never seen by what the work does next", function()
    local result = run [[
      local y, z = lab.array("float", #x), lab.array("float", #x)
      local fill, other, reader = bind("fill", 4096, x), bind("fill", 4096, z), bind("uneven", 4096, y, x)
      local sampled, exact = both(function() fill() other() reader() lab.sync() end)
      assert.same({ false, true }, { sampled.kernels[1].sample ~= nil, sampled.kernels[2].sample ~= nil })
      assert.same(exact.counts, sampled.counts)
      local seen = {}
      for _, work in ipairs {
        function() fill() seen[#seen + 1] = x[3000 * 32] end,
        function() fill() y:copy(x) seen[#seen + 1] = y[3000 * 32] end,
        function()
          local made = lab.array("float", #x)
          bind("fill", 4096, made)()
          seen.made = made
        end,
        function()
          do local own <close> = bind("fill", 4096, x) own() end
          seen[#seen + 1] = x[3000 * 32]
        end,
        lab.graph(function() fill() y:copy(x) end),
      } do
        assert.is_nil(lab.profile(work).sample)
      end
      for _, value in ipairs { seen.made[3000 * 32], table.unpack(seen) } do
        assert.near(2, value, 1e-3)
      end
      assert.equal(6, #seen)
    ]]
    assert.matches("fill is long, but runs in full, as the work goes on to use its arrays", result.stderr)
  end)

  it("is never seen where a kernel casts const away", function()
    run [[
      local cast = bind("cast", 4096, x)
      assert.is_nil(lab.profile(function() cast() assert.near(2, x[3000 * 32], 1e-3) end).sample)
      assert.is_table(lab.profile(cast).sample)
      assert(not x:bytes():find "[^\0]")
    ]]
  end)

  it("is never seen through a pointer that the work or its set-up stores", function()
    run [[
      local holder, seen = lab.array("uint64_t", 1), lab.array("float", 1)
      local function one(name, ...)
        return module:kernel(name):bind { grid = 1, block = 1, args = { holder, ... } }
      end
      local link, peek = one("link", x), one("peek_through", seen)
      local fill, through = bind("fill", 4096, x), bind("fill_through", 4096, holder)
      local function look(values, index) assert.near(2, values[index], 1e-3) end
      assert.is_nil(lab.profile(function() link() through() look(x, 3000 * 32) end).sample)
      assert.is_nil(lab.profile(function() link() fill() peek() look(seen, 1) end).sample)
      assert.is_nil(lab.profile(function() through() look(x, 3000 * 32) end, { setup = link }).sample)
      assert.is_table(lab.profile(through, { setup = link }).sample)
      assert.is_table(lab.profile(function() link() through() end).sample)
      assert(not x:bytes():find "[^\0]")
      local made
      local function anew() made = lab.array("float", #x) one("link", made)() through() end
      assert.is_nil(lab.profile(anew).sample)
      look(made, 3000 * 32)
    ]]
  end)

  it("is taken among other launches, after a set-up and ahead of a kernel with a variable", function()
    run [[
      local y, z = lab.array("float", #x), lab.array("float", 1)
      local first, second = bind("fill", 4096, x), bind("fill", 4096, y)
      local profile = lab.profile(function() first() second() end, { setup = function() z:fill(1) end })
      assert.equal(8192, profile.sample.of)
      local set = lab.kernel { source = "__device__ int n; __global__ void set() { n = 1; }" }
      local last = set:bind { grid = 1, block = 1 }
      assert.equal(4096, lab.profile(function() first() last() end).sample.of)
    ]]
  end)

  it("counts the tensor cores' work, and what wgmma reads, though it multiplies nothing", function()
    run [[
      local m, n, k = 128 * 40, 64, 128
      local function map(rows, columns, box)
        local shape = { shape = { columns, rows }, box = { 64, box }, swizzle = 128 }
        return lab.tensor_map(lab.array("bfloat16", rows * columns), shape)
      end
      local gemm = lab.kernel { file = "kernels/hopper_gemm.cu", defines = { TILE_N = 64, CLUSTER = 1 } }
      local args = { map(m, k, 128), map(n, k, 64), map(m, n, 64), m, n, k }
      local sampled, exact = both(gemm:bind { grid = 32, block = 384, shared = 226 * 1024, args = args })
      assert.is_table(sampled.sample)
      assert.same({ exact.counts, exact.l2_bytes }, { sampled.counts, sampled.l2_bytes })
      assert.same({ 2 * m * n * k, "tensor_bf16" }, { sampled.flops, sampled.roofline.precision })
    ]]
  end)

  it("still finds a padding", function()
    run [[
      local profile = lab.profile(bind("columns", { 64, 64 }, x))
      assert.is_table(profile.sample)
      assert.same({ "bank_conflicts", true }, { profile.findings[1].id, profile.findings[1].padding ~= nil })
    ]]
  end)

  it("serves an experiment without a check, and never one with", function()
    run [[
      local variants = { a = bind("fill", 4096, x), b = bind("fill", { 64, 64 }, x) }
      local unchecked = lab.compare { variants = variants, baseline = "a", profile = true }
      assert.same({ 8192, 4096 }, { unchecked.sample.of, unchecked.best.time.sample.of })
      variants.b = bind("fill", 4095, x)
      local checked = lab.compare { variants = variants, baseline = "a", check = { x }, profile = true }
      assert.same({ "ok", "wrong" }, { checked.rows[1].status, checked.rows[2].status })
      assert.is_nil(checked.sample)
    ]]
  end)

  it("says so in the files of a roofline, hot lines, a list and a sweep", function()
    run [[
      local function build(p) return bind("fill", p.grid, x) end
      local fill, sweep = build { grid = 4096 }, lab.sweep { space = { grid = { 4096 } }, build = build }
      for _, case in ipairs {
        { lab.roofline(fill), ".csv" }, { lab.hotspots(fill), ".csv" },
        { { lab.time(build { grid = 40 }), lab.time(fill) }, ".svg" },
        { sweep, ".t4.json" }, { sweep, ".h" }, { sweep, ".py" },
      } do
        local folder <close> = require("spec.support.process").temp_dir()
        local path = folder.path .. "/best" .. case[2]
        lab.save(case[1], path)
        assert.matches("sampled", require("cudalab.base.paths").read(path))
      end
    ]]
  end)

  it("says so in text, in files and in diff, which holds no count to it", function()
    run [[
      local sampled, exact = both(bind("uneven", 4096, x, lab.array("float", 4096):random { max = 400 }))
      assert.matches("counts are scaled up from %d+ of 4,096 blocks, with a spread of ±", tostring(sampled))
      assert.not_matches("sampled", tostring(exact))
      local path = os.tmpname()
      local marks = { md = "Sampled: counts", html = "Sampled: counts", csv = "spread", json = "spreads" }
      for suffix, wanted in pairs(marks) do
        lab.save(sampled, path .. "." .. suffix)
        local text = require("cudalab.base.paths").read(path .. "." .. suffix)
        assert(text:find(wanted) and not text:find "counts are exact", suffix)
        if suffix == "json" then
          assert.same(sampled.sample, lab.load(path .. ".json").sample)
        end
        os.remove(path .. "." .. suffix)
      end
      os.remove(path)
      local diff = require "cudalab.report.diff"
      sampled.bank_conflicts = 1
      local outcome = diff.of({ exact }, { sampled }, 0.1)
      assert.same({ 0, "not compared" }, { outcome.failures, outcome.changes[1].verdict })
      assert.matches("exact = true", outcome.warnings[1])
      sampled.estimate = 2 * sampled.estimate
      assert.equal(1, diff.of({ exact }, { sampled }, 0.1).failures)
    ]]
  end)
end)
