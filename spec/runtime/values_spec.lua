local helpers = require "spec.support.helpers"
local lab = require "cudalab"
local needs = require "spec.support.needs"

local fails = helpers.fails

local SOURCE = [[
#include <cuda_fp16.h>
enum class Mode : signed char { back = -1, forth = 5 };
enum class Small : unsigned char { top = 255 };
struct Base { short tag; };
template <class T> struct Span { const T *data; size_t count; };
class Options : public Base {
public:
  char letter;
  double grid[2][2];
  Span<float> span;
  alignas(32) Mode mode;
  __half scale;
  unsigned low : 3;
  int high : 7;
  bool on;
  union { int whole; float part; };
  int2 corner;
  static const int unrelated = 1;
  __device__ float secret() const { return hidden; }
private:
  float hidden;
};
__global__ void options(double *out, Options o) {
  double all[] = {(double)o.tag, (double)o.letter, o.grid[1][0], o.span.data[o.span.count - 1],
                  (double)(int)o.mode, __half2float(o.scale), (double)o.low, (double)o.high, (double)o.on,
                  o.part, (double)o.corner.y, o.secret()};
  for (int i = 0; i < 12; i++) out[i] = all[i];
}
__global__ void vectors(double *out, float4 f, dim3 d, uchar3 u, __half2 h) {
  double all[] = {f.x, f.w, (double)d.x, (double)d.y, (double)d.z, (double)u.z, __high2float(h)};
  for (int i = 0; i < 7; i++) out[i] = all[i];
}
__global__ void odd(long long *out, Mode m, Small s, char16_t c, __int128 wide) {
  out[0] = (int)m, out[1] = (int)s, out[2] = c;
  memcpy(out + 3, &wide, 16);
}
__global__ void reference(double *out, const float &value) { *out = value; }
namespace own { struct float3 { double a; }; }
__global__ void namesake(double *out, own::float3 value) { *out = value.a; }
struct Node { float weight; Node *next; };
__global__ void walk(float *out, const Node *nodes, int n) {
  for (int i = 0; i < n; i++)
    for (const Node *node = nodes + i; node; node = node->next) *out += node->weight;
}
__global__ void rows(float *const *to, const float **from, void *any) {
  to[threadIdx.x][0] = from[threadIdx.x][1] + *(int *)any;
}
]]

for compiler, spec in pairs { nvrtc = describe, nvcc = needs.nvcc and describe or pending } do
  spec("arguments, with " .. compiler, function()
    local module
    setup(function()
      module = lab.compile {
        source = SOURCE,
        compiler = compiler,
        kernels = { "odd" },
        options = { "-Xptxas", "-O2", compiler == "nvrtc" and "--device-int128" or nil },
      }
    end)

    local function run(name, out, ...)
      module:kernel(name):bind { grid = 1, block = 1, args = { out, ... } }()
      return out:totable()
    end

    local function options(changes)
      local given = {
        tag = -2,
        letter = "A",
        grid = { { 1, 2 }, { 3, 4 } },
        span = { lab.array("float", { 7, 8 }), 2 },
        mode = "back",
        scale = 1.5,
        low = 5,
        high = -64,
        on = true,
        part = 0.25,
        corner = { x = 1, y = -9 },
        hidden = 11,
      }
      for key, value in pairs(changes) do
        given[key] = value ~= "absent" and value or nil
      end
      return run("options", lab.array("double", 12), given)
    end

    it("lay a table out as the compiler does", function()
      assert.same({ -2, 65, 3, 8, -1, 1.5, 5, -64, 1, 0.25, -9, 11 }, options {})
      assert.equal(1, options({ part = "absent", whole = 0x3F800000 })[10])
    end)

    it("name the field that does not fit", function()
      fails(
        "argument 2 is 'Options', whose tag is 'short', got 40000, which is out of range",
        options,
        { tag = 40000 }
      )
      fails("whose grid[2][1] is 'double', got 'x'", options, { grid = { { 1, 2 }, { "x", 4 } } })
      fails("whose grid is 'double[2][2]', got a table of 1", options, { grid = { { 1, 2 } } })
      fails(
        "whose span.data is 'const float *', got an array of int",
        options,
        { span = { lab.array("int", 1), 1 } }
      )
      fails("whose low is 'unsigned int : 3', got 8", options, { low = 8 })
      fails("whose high is 'int : 7', got 64", options, { high = 64 })
      fails("whose scale is '__half', got nil", options, { scale = "absent" })
      fails("unknown field 'scael' (did you mean 'scale'?)", options, { scael = 1 })
      fails("beside another member of its union", options, { whole = 1 })
      fails("got 'fort' (did you mean 'forth'?)", options, { mode = "fort" })
      fails("whose mode is 'Mode', got 200", options, { mode = 200 })
    end)

    it("take vector types as tables", function()
      local function vectors(f, d)
        return run("vectors", lab.array("double", 7), f, d, { x = 1, y = 2, z = 255 }, { 0.5, 2.5 })
      end
      assert.same({ 1, 4, 8, 2, 1, 255, 2.5 }, vectors({ 1, 2, 3, 4 }, { 8, 2 }))
      assert.same({ 1, 4, 9, 1, 1, 255, 2.5 }, vectors(("<ffff"):pack(1, 2, 3, 4), 9))
      fails("whose w is 'float', got nil", vectors, { 1, 2, 3 }, 1)
      assert.same({ 6 }, run("namesake", lab.array("double", 1), { a = 6 }))
      fails("more than its 4 fields", vectors, { 1, 2, 3, 4, 5 }, 1)
      fails("got 3 bytes; pass a table of its fields, or its 16 bytes", vectors, "abc", 1)
    end)

    it("take enums by value or name, and the rarer scalars", function()
      local function odd(mode, small)
        return run("odd", lab.array("int64_t", 5), mode, small, 65535, -3)
      end
      assert.same({ -1, 255, 65535, -3, -1 }, odd(-1, 255))
      assert.same({ 5, 255, 65535, -3, -1 }, odd("Mode::forth", "top"))
      fails("got 128, which is out of range", odd, 128, 0)
      fails("got -1, which is out of range", odd, 0, -1)
    end)

    it("take an array for a reference", function()
      assert.same({ 3 }, run("reference", lab.array("double", 1), lab.array("float", { 3 })))
      fails("got 3", run, "reference", false, 3)
    end)

    it("take a table for a pointer to structs", function()
      local nodes = { { weight = 1, next = { weight = 2, next = false } }, { 4, false } }
      assert.same({ 7 }, run("walk", lab.array("float", 1), nodes, 2))
      assert.same({ 3 }, run("walk", lab.array("float", 1), nodes[1], 1))
      assert.same(
        { 5 },
        run("walk", lab.array("float", 1), lab.array("uint8_t", 16):copy(("<fxxxxi8"):pack(5, 0)), 1)
      )
      nodes[1].next = nodes[1]
      fails("a table that holds itself", run, "walk", false, nodes, 1)
    end)

    it("take a list of arrays for a pointer to pointers, and restore what is written", function()
      local to = { lab.array("float", 1), lab.array("float", 1) }
      local args =
        { to, { lab.array("float", { 1, 2 }), lab.array("float", { 3, 4 }) }, lab.array("int", { 10 }) }
      local launch = module:kernel("rows"):bind { grid = 1, block = 2, args = args }
      args[2] = nil
      collectgarbage()
      lab.time(launch, { samples = 10 })
      assert.same({ 0, 0 }, { to[1][1], to[2][1] })
      launch()
      assert.same({ 12, 14 }, { to[1][1], to[2][1] })
      fails("whose [1] is 'float *', got an array of int", run, "rows", { args[3] }, false, false)
      fails("got an array of float", run, "rows", to[1], false, false)
    end)
  end)
end
