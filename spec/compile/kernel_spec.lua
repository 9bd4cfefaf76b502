local helpers = require "spec.support.helpers"
local lab = require "cudalab"
local process = require "spec.support.process"

local fails = helpers.fails

--- What a kernel of one thread stores in its only argument.
local function value_of(kernel, element_type)
  local out = lab.array(element_type or "int", 1)
  kernel:bind { grid = 1, block = 1, args = { out } }()
  return out[1]
end

local NAMES = [[
namespace ns { template <class T, int N> __global__ void constant(T *out) { *out = N; } }
__global__ void twin(int *out) { *out = 1; }
__global__ void twin(float *out) { *out = 2; }
static __global__ void hidden(int *out) { *out = 3; }
extern "C" __global__ void plain(int *out) { *out = 4; }
]]

describe("kernels", function()
  it("are named as in C++", function()
    local function named(name)
      return lab.kernel { source = NAMES, name = name }
    end
    assert.equal(256, value_of(named "ns::constant<float, 256>", "float"))
    assert.equal(1, value_of(named "twin(int *)"))
    assert.equal(2, value_of(named "twin(float*)", "float"))
    assert.equal(3, value_of(named "hidden"))
    assert.equal(4, value_of(named "plain"))
    assert.same({ "int *" }, named("plain").parameters)
    fails("It has: hidden, plain, twin(float*), twin(int*)", named, "twins")
    fails("an overload its parameters", named, "twin")
    fails("name one of", named)
  end)

  it("spell their parameters as people do", function()
    local kernel = lab.kernel {
      source = "__global__ void k(const float *__restrict__ a, unsigned n, char **b, float2 c) {}",
    }
    assert.same({ "const float *", "unsigned int", "char **", "float2" }, kernel.parameters)
  end)

  it("report an error at the user's file and line", function()
    local folder <close> = process.temp_dir()
    local file = folder:write("bad.cu", "\n\n__global__ void k() { missing(); }\n")
    fails(
      file .. ':3: error: identifier "missing" is undefined',
      lab.kernel,
      { file = file, name = "k", defines = { A = 1, B = 2 } }
    )
    fails("No such file", lab.kernel, { file = "absent.cu" })
    fails("either 'file'", lab.kernel, { name = "k" })
    fails("--no-such", lab.kernel, { source = NAMES, options = { "--no-such" } })
  end)

  it("are found beside the calling script, with their headers", function()
    local folder <close> = process.temp_dir()
    folder:write(
      "a b/k.cu",
      '#include "near.h"\n#include <far.h>\n__global__ void k(int *out) { *out = NEAR + FAR; }'
    )
    folder:write("a b/near.h", "#define NEAR 1")
    folder:write("lib/far.h", "#define FAR 2")
    local script = folder:write(
      "a b/run.lua",
      [[
      local lab = require "cudalab"
      local out = lab.array("int", 1)
      lab.kernel { file = "k.cu", include = "../lib" }:bind { grid = 1, block = 1, args = { out } }()
      print(out[1])
    ]]
    )
    assert.equal("3\n", process.cudalab({ script }, { cwd = "/" }).stdout)
  end)

  it("know their registers, spills, shared memory and occupancy", function()
    local _ <close> = helpers.using "sim:h100"
    local source = [[
      __global__ void k(float *x) {
        __shared__ float tile[8192];
        float v[64];
        for (int i = 0; i < 64; i++) v[i] = ((volatile float *)x)[i];
        tile[threadIdx.x] = v[0];
        __syncthreads();
        for (int i = 0; i < 64; i++) ((volatile float *)x)[i] = v[63 - i] * tile[i];
      }]]
    local free, tight = lab.kernel { source = source }, lab.kernel { source = source, max_registers = 32 }
    assert.same({ 32768, 0, 32 }, { free.shared_bytes, free.spill_bytes, tight.registers })
    assert.is_true(free.registers > 64 and tight.spill_bytes > 0)
    assert.same({ 1, "warps" }, { tight:occupancy(1024) })
    assert.same({ 6 * 128 / 2048, "shared" }, { tight:occupancy(128) })
    assert.equal("registers", select(2, free:occupancy(256)))
    assert.same({ 0.5, "blocks" }, { helpers.kernel("add"):occupancy(32) })
    fails("does not fit an SM", free.bind, free, { grid = 1, block = 1024, args = { false } })
  end)
end)

describe("modules", function()
  local SOURCE = [[
    namespace config { __constant__ int table[3] = {5, 6, 7}; }
    __device__ unsigned long long total;
    __global__ void gather() { total += config::table[0] + config::table[2]; }
    template <int N> __global__ void bump() { total += N; }
  ]]

  it("share their variables between kernels and with Lua", function()
    local module <close> = lab.compile { source = SOURCE, kernels = { "bump<100>" } }
    local values = module:symbol("config::table", "int")
    assert.same({ 5, 6, 7 }, values:totable())
    values[3] = 20
    for _, name in ipairs { "gather", "bump<100>" } do
      module:kernel(name):bind { grid = 1, block = 1 }()
    end
    assert.equal(125, module:symbol("total", "uint64_t")[1])
    fails("did you mean 'total'", module.symbol, module, "totl", "int")
    fails("12 bytes, which is no whole number of double", module.symbol, module, "config::table", "double")
    fails("list it in lab.compile's kernels", module.kernel, module, "bump<2>")
  end)
end)

describe("defines", function()
  local function defined(source, values, element_type)
    return value_of(lab.kernel { source = source, defines = values }, element_type)
  end

  it("keep their value", function()
    assert.equal(
      3,
      defined("__global__ void k(int *o) { int a[T]; *o = sizeof a / 4 % size; }", { T = 32.0, size = 29 })
    )
    assert.equal(0.1 + 0.2, defined("__global__ void k(double *o) { *o = X; }", { X = 0.1 + 0.2 }, "double"))
    assert.equal(2, defined("__global__ void k(int *o) { *o = X; }", { X = "max(1,2)" }))
    local switch = "__global__ void k(int *o) {\n#ifdef ON\n*o = ON;\n#endif\n}"
    assert.same({ 1, 0 }, { defined(switch, { ON = true }), defined(switch, { ON = false }) })
  end)

  it("are an error where the source overrides them", function()
    local use = "\n__global__ void k(int *o) { *o = N; }"
    fails("(source):1 defines N itself", defined, "#define N 1" .. use, { N = 2 })
    fails("defines N itself", defined, "#undef N\n#define N 1" .. use, { N = 2 })
    assert.equal(2, defined("#ifndef N\n#define N 1\n#endif" .. use, { N = 2 }))
  end)

  it("warn where nothing mentions them", function()
    local folder <close> = process.temp_dir()
    folder:write("h.h", "constexpr int value = IN_HEADER;")
    helpers.listen()
    lab.kernel {
      source = '#include "h.h"\n__global__ void k(int *o) { *o = value + TILES; }',
      include = folder.path,
      defines = { IN_HEADER = 1, TILES = 1, TILE = 2 },
    }
    assert.equal(1, #helpers.messages)
    helpers.contains(helpers.messages[1], "TILE is defined, but")
  end)

  it("refuse what is no macro", function()
    fails("macro names", defined, "", { "N=3" })
    fails("finite number", defined, "", { N = 1 / 0 })
    fails("one line", defined, "", { N = "1\n#error" })
  end)
end)
