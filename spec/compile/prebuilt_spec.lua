local helpers = require "spec.support.helpers"
local lab = require "cudalab"
local needs = require "spec.support.needs"
local process = require "spec.support.process"

local fails = helpers.fails
local with_ptxas = needs.nvcc and it or pending

local SOURCE = [[
__constant__ float bias = 0.5f;
struct Large { int words[1500]; };
namespace ns { template <class T, unsigned N>
__global__ void __launch_bounds__(128) tiled(const T *in, T *out) {
  __shared__ T tile[N];
  tile[threadIdx.x] = in[threadIdx.x];
  __syncthreads();
  out[threadIdx.x] = tile[threadIdx.x ^ 1] + bias;
} }
extern "C" __global__ void fill(float *out, float value, int n) {
  if (threadIdx.x < n) out[threadIdx.x] = value;
}
__global__ void large(int *out, Large all) { *out = all.words[1499]; }
]]
local TILED = "ns::tiled<float, 300>"

describe("compiled files", function()
  local folder, original, ptx, cubin
  setup(function()
    folder, original = process.temp_dir(), lab.compile { source = SOURCE, kernels = { TILED } }
    ptx, cubin = folder:write("k.ptx", original.ptx), folder:write("k.cubin", original.cubin)
  end)
  teardown(function()
    folder:remove()
  end)

  local function check_runs(file)
    local module, out = lab.compile { file = file }, lab.array("float", 2)
    module:symbol("bias", "float")[1] = 10
    module:kernel(TILED):bind { grid = 1, block = 2, args = { lab.array("float", { 1, 2 }), out } }()
    assert.same({ 12, 11 }, out:totable())
    module:kernel("fill(float *, float, int)"):bind { grid = 1, block = 2, args = { out, 7, 1 } }()
    assert.same({ 7, 11 }, out:totable())
  end

  local function figures(kernel)
    return {
      kernel.parameters,
      kernel.registers,
      kernel.shared_bytes,
      kernel.spill_bytes,
      kernel.barriers,
      kernel.max_threads,
      kernel.signature[2].size,
    }
  end

  with_ptxas("run as PTX", function()
    check_runs(ptx)
    local out = lab.array("float", 2)
    lab.kernel { source = original.ptx, name = "fill" }:bind { grid = 1, block = 2, args = { out, 3, 2 } }()
    assert.same({ 3, 3 }, out:totable())
    assert.same(figures(original:kernel(TILED)), figures(lab.kernel { file = ptx, name = TILED }))
    fails("parameter 2 is .f32 in the code", lab.kernel, { file = ptx, name = "fill(float *, int, int)" })
    local broken = folder:write("broken.ptx", (original.ptx:gsub("%.address_size", "nonsense")))
    fails(
      broken .. ":" .. select(2, original.ptx:match "^.-%.address_size":gsub("\n", "")) + 1,
      lab.compile,
      { file = broken }
    )
  end)

  it("run as CUBIN #gpu", function()
    check_runs(cubin)
  end)

  it("tell as CUBIN what the assembler told, for each generation", function()
    for _, device in ipairs(lab.devices()) do
      local _ <close> = helpers.using(device.spec)
      local built = lab.compile { source = SOURCE, kernels = { TILED } }
      local loaded = lab.compile { file = folder:write("other.cubin", built.cubin) }
      for _, name in ipairs { TILED, "large" } do
        assert.same(figures(built:kernel(name)), figures(loaded:kernel(name)))
      end
    end
  end)

  it("do not guess a type that a CUBIN leaves out", function()
    local fill = lab.kernel { file = cubin, name = "fill" }
    fails("spell them in the name", fill.bind, fill, { grid = 1, block = 1, args = { false, 1, 1 } })
    fails(
      "parameter 2 is 4 bytes in the code",
      lab.kernel,
      { file = cubin, name = "fill(float *, double, int)" }
    )
    fails("lists 1 parameters, and its code takes 3", lab.kernel, { file = cubin, name = "fill(float *)" })
  end)

  it("are refused where they are damaged, or for another GPU", function()
    fails("It has: fill, large, ns::tiled<float, 300u>", lab.kernel, { file = cubin, name = "tiled" })
    fails("'defines' would have no effect", lab.compile, { file = cubin, defines = { N = 1 } })
    for _, length in ipairs { 0, 20, #original.cubin // 2, #original.cubin - 1 } do
      fails(
        "is truncated, or is no CUBIN",
        lab.compile,
        { file = folder:write("cut.cubin", original.cubin:sub(1, length)) }
      )
    end
    local _ <close> = helpers.using(original.arch == "sm_75" and "sim:h100" or "sim:t4")
    fails("is for " .. original.arch, lab.compile, { file = cubin })
  end)
end)
