local lab = require "cudalab"
local process = require "spec.support.process"
local sim = require "spec.sim.support"(lab)

--- One count of each source line where it is not 0.
local function by_line(kernel, kind)
  local counts = {}
  for _, line in ipairs(kernel.lines) do
    if line.counts[kind] > 0 then
      counts[line.line] = (counts[line.line] or 0) + line.counts[kind]
    end
  end
  return counts
end

describe("the simulator counts by source line", function()
  it("sectors and requests", function()
    local kernel = sim.profile [[int v = in[t];
      v += in[t * 8 + 1024];
      v += in[t + 2049];
      v += in[n];
      out[t * 2] = v;]]
    assert.same({ 16, 128, 20, 4 }, by_line(kernel, "global_load_sectors"))
    assert.same({ 4, 4, 4, 4 }, by_line(kernel, "global_load_requests"))
    assert.same({ 16, 16, 16, 4, 16 }, by_line(kernel, "global_sectors_ideal"))
    assert.same({ [5] = 32 }, by_line(kernel, "global_store_sectors"))
  end)

  it("wavefronts and their ideal", function()
    local body = [[__shared__ int s[1024]; for (int i = 0; i < 32; i++) s[i * 32 + t] = i; __syncthreads();
      int v = s[t * 32];
      v += s[t * 2];
      v += s[n];
      out[t] = v;]]
    local kernel = sim.profile(body, { block = 32 })
    assert.same({ 32, 32, 2, 1 }, by_line(kernel, "shared_wavefronts"))
    assert.same({ 32, 1, 1, 1 }, by_line(kernel, "shared_wavefronts_ideal"))
  end)

  it("FLOPs by precision, of the lanes that take part", function()
    local kernel = sim.profile(
      [[float x = __int_as_float(in[t]); x = x * x + 3;
        if (t < 10) ((double *)out)[t + 512] = (double)x + n;
        ((__half2 *)out)[t] = __hfma2(((__half2 *)in)[t], ((__half2 *)in)[n], __float2half2_rn(x));]],
      { include = "cuda_fp16.h" }
    )
    assert.same({ [2] = 256 }, by_line(kernel, "flops_fp32"))
    assert.same({ [3] = 10 }, by_line(kernel, "flops_fp64"))
    assert.same({ [4] = 512 }, by_line(kernel, "flops_fp16"))
  end)

  it("branches that split a warp", function()
    local body = [[_Pragma("unroll 1") for (int i = 0; i <= %s; i++) out[t + 128 * i] = in[i];]]
    assert.equal(4 * 3, sim.profile(body:format "t % 4").counts.divergent_branches)
    assert.equal(0, sim.profile(body:format "t / 32").counts.divergent_branches)
  end)

  it("the lanes of a warp together again after they split", function()
    local kernel = sim.profile [[int v = 0;
      for (int i = 0; i < t % 7; i++) v += in[i * v % 64];
      out[t] = v;]]
    assert.same({ [3] = 4 }, by_line(kernel, "global_store_requests"))
  end)

  it("in the header that a function was inlined from", function()
    local folder <close> = process.temp_dir()
    local header = folder:write("fetch.h", "\n\n__device__ int fetch(int *p) { return *p; }")
    local loads = {}
    for _, line in ipairs(sim.profile("out[t] = fetch(in + t);", { include = header }).lines) do
      if line.counts.global_load_sectors > 0 then
        loads[#loads + 1] = ("%s:%d"):format(line.file, line.line)
      end
    end
    assert.same({ header .. ":3" }, loads)
  end)
end)

describe("the simulator's L2", function()
  local MIB = 1 << 20

  --- Sums `mebibytes` of the array twice over, a line a thread, and writes 1 KiB.
  local function dram_bytes(mebibytes)
    local lines = mebibytes * MIB // 128
    local launch = sim.bind(
      "int v = in[(blockIdx.x * 256 + t) % n * 32]; if (v == 0) out[t] = 1;",
      { grid = 2 * lines // 256, block = 256, n = lines, input = lab.array("int", lines * 32) }
    )
    return lab.profile(launch).dram_bytes
  end

  it("keeps what fits, and fetches only the sectors that are read", function()
    assert.equal(40 * MIB // 4 + 1024, dram_bytes(40))
  end)

  it("loses what does not", function()
    assert.equal(2 * 60 * MIB // 4 + 3 * 1024, dram_bytes(60))
  end)

  it("gives the same traffic on any number of threads", function()
    local script = ([[
      local input, output = lab.array("int", 1 << 22), lab.array("int", 1 << 22)
      local kernel = lab.kernel { source = %q, name = "test" }
      local launch = kernel:bind { grid = 2048, block = 128, args = { input, output, 0 } }
      io.write(lab.profile(launch).dram_bytes)]]):format(
      sim.source "unsigned i = (blockIdx.x * 128 + t) * 2654435761u; out[i >> 10] = in[i * i >> 10];"
    )
    local function run(threads)
      return process.cudalab(
        { "-e", script },
        { env = { CUDALAB_DEVICE = "sim:t4", CUDALAB_SIM_THREADS = threads } }
      ).stdout
    end
    assert.matches("^%d+", run(1))
    assert.equal(run(1), run(7))
  end)
end)
