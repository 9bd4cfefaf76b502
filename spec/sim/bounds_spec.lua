local lab = require "cudalab"
local sim = require "spec.sim.support"(lab)

describe("the simulator reports a bad access", function()
  it("with the kernel, the line, the block and the thread", function()
    sim.fails(
      [[int i = blockIdx.y * 2048 + threadIdx.y * 64 + t;
        out[i + 1] = 1;]],
      { grid = { 1, 2 }, block = { 64, 16 }, output = lab.array("int", 2048 + 1000) },
      {
        "kernel 'test' at ",
        ":2, block (0, 1, 0), thread (39, 15, 0): ",
        "out-of-bounds write of 4 bytes at offset 12192 of an array in global memory of 12192 bytes",
      }
    )
  end)

  it("of the first block that makes one, however many threads run", function()
    sim.fails(
      "if (blockIdx.x >= 700) out[4096 + t] = 1;",
      { grid = 2000 },
      { "block (700, 0, 0), thread (0, 0, 0)" }
    )
  end)

  local accesses = {
    {
      "before an array",
      "out[t] = in[t - 1];",
      "thread (0, 0, 0): out-of-bounds read of 4 bytes at offset -4",
    },
    { "far from any array", "out[1ull << 40] = 1;", "far from any array" },
    { "through a null pointer", "*(int *)(size_t)in[0] = 1;", "through a null pointer" },
    { "by an atomic", "atomicAdd(out + 4090 + t, 1);", "thread (6, 0, 0): out-of-bounds atomic update" },
    {
      "past a shared array and into the next",
      "__shared__ int a[128], b[128]; a[t] = b[t] = t; __syncthreads(); out[t] = a[t + 1] + b[t];",
      "thread (127, 0, 0): out-of-bounds read of 4 bytes at offset 512 of the shared array 'a' of 512 bytes",
    },
    {
      "past dynamic shared memory",
      "extern __shared__ int s[]; s[t] = t; __syncthreads(); out[t] = s[n];",
      "thread (100, 0, 0): out-of-bounds write of 4 bytes at offset 400 of the shared array 's' of 400 bytes",
    },
    {
      "past a local array",
      "int a[8]; for (int i = 0; i < 8; i++) a[i] = in[i]; out[t] = a[t];",
      "thread (8, 0, 0): out-of-bounds read of 4 bytes at offset 32 of local memory",
    },
    { "past a constant array", "out[t] = table[t];", "offset 12 of an array in constant memory of 12 bytes" },
    {
      "that is misaligned",
      "out[t] = *(int *)((char *)in + 2 * t);",
      "thread (1, 0, 0): misaligned read of 4 bytes",
    },
    {
      "of a misaligned vector",
      "((int4 *)(out + 1))[t] = ((int4 *)in)[t];",
      "misaligned write of 16 bytes of global memory: the address is 4 past a multiple of 16",
    },
    {
      "that is misaligned in shared memory",
      "__shared__ double s[256]; *(double *)((int *)s + t) = t; __syncthreads(); out[t] = s[n];",
      "thread (1, 0, 0): misaligned write of 8 bytes of shared memory",
    },
  }
  for _, access in ipairs(accesses) do
    it(access[1], function()
      sim.fails(access[2], { shared = 400, before = "__constant__ int table[3] = {1, 2, 3};" }, { access[3] })
    end)
  end

  it("and stays usable, with what the kernel wrote before", function()
    local output = lab.array("int", 4096)
    sim.fails("out[t] = 7; __syncthreads(); in[-n] = 1;", { output = output }, { "out-of-bounds" })
    sim.holds(sim.run("out[t] += t;", { output = output }), 128, function(t)
      return 7 + t
    end)
  end)
end)

describe("the simulator allows", function()
  it("a pointer that is to one shared array or another", function()
    local output = sim.run [[
      __shared__ int a[128], b[128];
      int *from = a, *to = b;
      a[t] = t;
      for (int i = 0; i < n; i++) {
        __syncthreads();
        to[t] = from[127 - t] + 1;
        int *swapped = from; from = to; to = swapped;
      }
      out[t] = from[t];]]
    sim.holds(output, 128, function(t)
      return 127 - t + 5
    end)
  end)

  it("an address out of bounds in a lane that does not use it", function()
    sim.holds(sim.run("out[t] = t < n ? in[t * 1000] : -1;"), 128, function(t)
      return t < 5 and t * 1000 or -1
    end)
  end)
end)
