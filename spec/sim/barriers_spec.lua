local lab = require "cudalab"
local process = require "spec.support.process"
local sim = require "spec.sim.support"(lab)

describe("the simulator reports a barrier that not all threads reach", function()
  local kernels = {
    {
      "where lanes of a warp skip it",
      "if (t < 16)\n __syncthreads();\n out[t] = 1;",
      {
        ":2, block (0, 0, 0), thread (0, 0, 0): not all threads reach this barrier: ",
        "thread (16, 0, 0) skips it",
      },
    },
    {
      "where whole warps skip it",
      "if (t < 64) __syncthreads();\n out[t] = 1;",
      { "thread (64, 0, 0) skips it" },
    },
    {
      "where nothing follows it",
      "if (t < 16) { __syncthreads(); out[t] = 1; }",
      { "thread (16, 0, 0) skips it" },
    },
    {
      "where others skip it after some have returned",
      "if (t >= 100) return;\n if (t < 64) __syncthreads();\n out[t] = 1;",
      { ":2, block", "skips it and goes on to" },
    },
    {
      "where they wait at another",
      [[if (t < 64) { out[t] = 1; __syncthreads(); out[t + 200] = in[3]; }
        else { __syncthreads(); in[t] = 4; }]],
      { "not all threads reach this barrier", "waits at another" },
    },
    {
      "inside the condition of a reduction",
      [[__shared__ int s[128];
        s[t] = in[t];
        __syncthreads();
        for (int step = 64; step; step /= 2)
          if (t < step) { s[t] += s[t + step]; __syncthreads(); }
        if (t == 0) out[0] = s[0];]],
      { ":5, block", "thread (64, 0, 0) skips it" },
    },
    {
      "in a loop that some threads leave sooner",
      "for (int i = t; i < 200; i += 128) { out[i] = 1; __syncthreads(); }",
      { "thread (72, 0, 0) skips it" },
    },
    {
      "where it counts on more threads than there are",
      [[asm volatile("bar.sync 1, 256;");]],
      { "it waits for 256, and 128 can come" },
    },
    {
      "and a shuffle that lanes of its mask do not reach",
      "if (t % 32 < 16) out[t] = __shfl_xor_sync(~0u, t, 1);\n __syncthreads();",
      { ":1, block", "not all threads in the mask", "lanes 0x0000ffff do" },
    },
  }
  for _, kernel in ipairs(kernels) do
    it(kernel[1], function()
      local folder <close> = process.temp_dir()
      sim.fails(kernel[2], { folder = folder }, kernel[3])
    end)
  end

  it("in source that is no file", function()
    sim.fails("if (t < 16) { __syncthreads(); out[t] = 1; }", nil, { "thread (16, 0, 0) skips it" })
  end)

  it("in a file whose other kernel has a return", function()
    local folder <close> = process.temp_dir()
    local source = '__global__ void other(int n) { if (n) return; }\nextern "C"'
      .. sim.source "if (t < 16) { __syncthreads(); out[t] = 1; } // no return here"
    local array = lab.array("int", 128)
    local kernel = lab.kernel { file = folder:write("two.cu", source), name = "test" }
    assert.error_matches(function()
      kernel:bind { grid = 1, block = 128, args = { array, array, 0 } }()
      lab.sync()
    end, "two.cu:2, block (0, 0, 0), thread (0, 0, 0): not all threads reach", 1, true)
  end)
end)

describe("the simulator does not wait for threads that have returned", function()
  local folder
  before_each(function()
    folder = process.temp_dir()
  end)
  after_each(function()
    folder:remove()
  end)

  local EXCHANGE = " __shared__ int s[128]; s[t] = in[t]; __syncthreads(); out[t] = s[76 - t];"
  local function reversed(t)
    return t < 77 and 76 - t or 0
  end

  it("at once", function()
    sim.holds(sim.run("if (t >= 77) return;" .. EXCHANGE, { folder = folder }), 128, reversed)
  end)

  it("after a store that the compiler shares with the other threads", function()
    sim.holds(sim.run("if (t >= 77) { out[t] = 0; return; }" .. EXCHANGE, { folder = folder }), 128, reversed)
  end)

  it("from a device function", function()
    local before = "__device__ void work(int *in, int *out, int t) { if (t >= 77) return;" .. EXCHANGE .. " }"
    sim.holds(sim.run("work(in, out, t);", { before = before, folder = folder }), 128, reversed)
  end)

  it("through a macro of another file", function()
    local header = folder:write("guard.h", "#define GUARD(i) if (i >= 77) return")
    sim.holds(sim.run("GUARD(t);" .. EXCHANGE, { include = header, folder = folder }), 128, reversed)
  end)

  it("in a source whose lines are renumbered", function()
    local options = { before = "\n\n#line 1\n", folder = folder }
    sim.holds(sim.run("if (t >= 77) return;" .. EXCHANGE, options), 128, reversed)
  end)

  it("between the rounds of a loop", function()
    local output = sim.run(
      [[
      __shared__ int s[128];
      s[t] = in[t];
      for (int step = 64; step; step /= 2) {
        __syncthreads();
        if (t >= step) return;
        s[t] += s[t + step];
      }
      out[0] = s[0];]],
      { folder = folder }
    )
    assert.equal(127 * 64, output[1])
  end)
end)
