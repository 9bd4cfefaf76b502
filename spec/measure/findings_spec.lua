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
    local kernel = result.kernels[1]
    local dram_allows = (kernel.time or kernel.estimate) * lab.device().dram_bandwidth / kernel.dram_bytes
    assert.is_true(found.uncoalesced.speedup > 4 and found.uncoalesced.speedup <= 1.02 * dram_allows)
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

  local function first(body, given)
    local source = "#include <cuda_fp16.h>\n__global__ void k(const T *x, T *y, int n) {\nint i = "
      .. "blockIdx.x * blockDim.x + threadIdx.x;\n"
      .. body
      .. "\n}"
    local threads, type = given.threads or 1 << 20, given.type or "float"
    local kernel =
      lab.kernel { source = source, defines = { T = type == "uint8_t" and "unsigned char" or type } }
    local args = { lab.array(type, given.inputs or threads):random(), lab.array(type, threads), given.n or 1 }
    local result = lab.profile(kernel:bind { threads = threads, block = given.block or 256, args = args })
    return result.findings[1] or {}, by_id(result)
  end
  local CHAIN = "float v = x[i];\nfor (int j = 0; j < n; j++) v = %s;\ny[i] = v;"

  it("name a last wave that is nearly empty, and no other", function()
    local sms, body = lab.device().sm_count, CHAIN:format "v * v + 0.1f"
    local late = first(body, { threads = 1024 * (sms + 1), block = 1024, n = 2000 })
    assert.equal("tail_wave", late.id)
    assert.near(1.9, late.speedup, 0.15)
    for _, blocks in ipairs { sms, sms - 4 } do
      assert.is_true((first(body, { threads = 1024 * blocks, block = 1024, n = 2000 }).speedup or 1) <= 1.1)
    end
  end)

  it("name narrow accesses", function()
    local found = first("y[i] = x[i];", { type = "half", threads = 1 << 23 })
    assert.same({ "narrow_access", 4 }, { found.id, found.line })
    helpers.contains(found.message, "only 64 B")
  end)

  it("name values that are loaded again and again", function()
    local body = "float sum = 0;\nfor (int j = 0; j < n; j++) sum += x[i + 32 * j];\ny[i] = sum;"
    local found = first(body, { inputs = (1 << 20) + 2048, n = 64 })
    assert.same({ "repeated_reads", 5 }, { found.id, found.line })
  end)

  it("name atomics that meet, in global and in shared memory", function()
    local global = first("atomicAdd(y, x[i]);", { threads = 1 << 18 })
    assert.same({ "atomic_contention", 4 }, { global.id, global.line })
    local shared = first(
      "__shared__ float sum; if (!threadIdx.x) sum = 0; __syncthreads();\natomicAdd(&sum, "
        .. "x[i]);\n__syncthreads(); y[i] = sum;",
      {}
    )
    assert.same({ "atomic_contention", 5 }, { shared.id, shared.line })
    assert.not_equal("atomic_contention", first("atomicAdd(y + i, x[i]);", { threads = 1 << 22 }).id)
    assert.not_equal("atomic_contention", first("atomicAdd(y + i, 1.0f);", { threads = 1 << 22 }).id)
  end)

  it("name the wait at a barrier", function()
    local body = "__shared__ float s;\nif (threadIdx.x < 32) { float v = x[i]; for (int j = 0; j < n; "
      .. "j++) v = v * v "
      .. "+ 0.1f; s = __shfl_sync(~0u, v, 0); }\n__syncthreads();\ny[i] = s;"
    local found = first(body, { block = 1024, n = 2000 })
    assert.same({ "barrier_wait", 6 }, { found.id, found.line })
  end)

  for step, words in pairs {
    ["v * 0.9 + 0.1"] = "double precision",
    ["(v + 1) / (v + 2)"] = "divisions",
    ["sinf(v)"] = "sinf",
  } do
    it("name the slow arithmetic of " .. step, function()
      local found = first(CHAIN:format(step), { threads = 132 * 2048, n = 64 })
      assert.same({ "slow_math", 5 }, { found.id, found.line })
      helpers.contains(found.message, words)
    end)
  end

  it("leave doubles alone where the data is double", function()
    assert.not_equal(
      "slow_math",
      first(CHAIN:format "v * 0.9 + 0.1", { threads = 132 * 2048, n = 64, type = "double" }).id
    )
  end)

  it("name a product of halves without tensor cores, and no polynomial", function()
    local product = "float sum = 0;\nfor (int j = 0; j < n; j++) sum += float(x[i / 512 * n + j]) * "
      .. "float(x[j * 512 + i "
      .. "% 512]);\ny[i] = sum;"
    assert.equal(
      "tensor_cores_unused",
      first(product, { type = "half", threads = 512 * 512, inputs = 512 * 128, n = 128 }).id
    )
    assert.not_equal(
      "tensor_cores_unused",
      first(CHAIN:format "v * v + 0.1f", { type = "half", threads = 132 * 2048, n = 512 }).id
    )
  end)

  it("do not take a filter for a product, nor its unaligned rows for scattered", function()
    local blur = "float sum = 0;\nfor (int j = 0; j < 25; j++) "
      .. "sum += (j + 0.5f) * x[i + j / 5 * 1024 + j % 5];\ny[i] = sum;"
    local _, found = first(blur, { type = "uint8_t", threads = 3 << 19, inputs = (3 << 19) + 8192 })
    assert.same({}, { found.tensor_cores_unused, found.uncoalesced })
  end)

  it("send no kernel of doubles to the intrinsics of floats", function()
    local given = { type = "double", threads = 132 * 2048, n = 32 }
    local _, root =
      first("double v = x[i];\nfor (int j = 0; j < n; j++) v = 1 / sqrt(v + 1);\ny[i] = v;", given)
    helpers.contains(root.slow_math.advice, "keep double precision")
    assert.not_matches("rsqrtf", root.slow_math.advice)
    given.threads = 132 * 1024
    local _, found = first("double v = i;\nfor (int j = 0; j < n; j++) v = exp(-v * 1e-6);\ny[i] = v;", given)
    assert.not_matches("__expf", found.slow_math and found.slow_math.advice or "")
    assert.is_nil(found.narrow_access)
  end)

  it("see no repeated reads in a few parameters, or without input", function()
    local _, of_table = first("y[i] = x[0] + x[1] * i;", { inputs = 2, threads = 1 << 21 })
    local _, of_none = first(
      "__shared__ float s[256]; s[threadIdx.x] = i; __syncthreads(); float sum = 0;\n"
        .. "for (int j = 0; j < 32; j++) sum += s[(threadIdx.x + 7 * j) & 255];\ny[i] = sum;",
      { threads = 1 << 19 }
    )
    assert.same({}, { of_table.repeated_reads, of_none.repeated_reads })
  end)

  it("name scattered accesses beside an atomic and by one, but not a histogram's", function()
    for _, body in ipairs { "atomicAdd(y + i, x[ACROSS]);", "atomicAdd(y + ACROSS, x[i]);" } do
      local _, found = first(body:gsub("ACROSS", "i %% 512 * 512 + i / 512"), { threads = 1 << 18 })
      assert.equal(4, found.uncoalesced.line)
    end
    local kernel =
      lab.kernel { source = "__global__ void k(float *b) { atomicAdd(b + threadIdx.x * 37 % 256, 1); }" }
    local histogram = kernel:bind { grid = 1024, block = 256, args = { lab.array("float", 256) } }
    assert.is_nil(by_id(lab.profile(histogram)).uncoalesced)
  end)

  it("blame tiny blocks, and not their grid", function()
    local _, found = first("y[i] = x[i];", { threads = 8 * 16000, block = 8 })
    helpers.contains(found.low_occupancy.advice, "larger blocks")
    local busy = first(CHAIN:format "v * v + 0.1f", { threads = 8 * 32 * 132, block = 8, n = 2000 })
    helpers.contains(busy.advice, "larger blocks")
  end)

  for body, is_input in pairs {
    ["if (i == 0) u[n] = 0; u[i] = u[i] * 2 + 1;"] = true,
    ["if (i < 4) u[i] = 0; __syncthreads(); u[i] *= 3;"] = true,
    ["u[2 * i] = 0; __syncthreads(); u[2 * i + 1] *= 3;"] = true,
    ["for (; i < n / 2; i += 256) u[i] = 0; __syncthreads(); for (i = t; i < n; i += 256) u[i] *= 3;"] = true,
    ["for (; i < n; i += 256) u[i] = i; __syncthreads(); for (i = t; i < n; i += 256) u[i] *= 3;"] = false,
  } do
    it(("take the array for %s in: %s"):format(is_input and "an input" or "an output alone", body), function()
      local kernel = lab.kernel {
        source = "__global__ void k(float *u, int n) { int t = threadIdx.x, i = t; " .. body .. " }",
      }
      local launch = kernel:bind { grid = 1, block = 256, args = { lab.array("float", 2048), 2000 } }
      assert.equal(is_input and 8192 or 0, lab.profile(launch).kernels[1].input_bytes)
    end)
  end

  it("do not ask for registers that cannot be had", function()
    local source = [[__global__ void k(float *x, int n) {
      float own[300];
      _Pragma("unroll") for (int j = 0; j < 300; j++) own[j] = x[j + threadIdx.x];
      for (int i = 0; i < n; i++)
        _Pragma("unroll") for (int j = 0; j < 300; j++) own[j] += own[(j + 1) % 300];
      if (threadIdx.x == 0)
        _Pragma("unroll") for (int j = 0; j < 300; j++) x[332 + j] = own[j];
    }]]
    helpers.contains(
      profile(source, { threads = 32, block = 32, each = 20 }).spills.advice,
      "no more registers"
    )
    helpers.contains(
      profile(source, { threads = 32, block = 32, each = 20, max_registers = 64 }).spills.advice,
      "Raise max_registers"
    )
  end)

  it("do not tell a graph to become one", function()
    local launch = reference.tiny_add()
    helpers.contains(lab.profile(launch).findings[1].advice, "lab.graph")
    assert.not_matches("graph", lab.profile(lab.graph(launch)).findings[1].advice)
  end)

  it("say when the data fits in L2, and keep the kernel under its roof", function()
    local n = 1 << 22
    local x = lab.array("float", n):random()
    local launch =
      helpers.kernel("scale"):bind { threads = n, block = 512, args = { x, lab.array("float", n), 2, n } }
    local roofline = lab.roofline(launch, { cache = "warm", bytes = 8 * n })
    -- With a faster L2 the addresses limit it, and then the finding would change nothing.
    assert.equal(roofline.limiter ~= "address", by_id(roofline).fits_in_l2 ~= nil)
    assert.is_true(roofline.roof_share <= 1 and roofline.headroom >= 1)
  end)
end)
