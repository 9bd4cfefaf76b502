--- A warpgroup's products, and their misuse. spec/conformance has their bits, and pairs/ their missing waits.

local lab = require "cudalab"
local process = require "spec.support.process"
local sim = require "spec.sim.support"(lab)

--- `a` is 64 rows and `b` is 8 columns of 32 bytes, in tiles of 8 lines by 16 bytes.
local OPTIONS = {
  before = ([[#include "%s/spec/conformance/hopper.cuh"
    #define SUMS(d) "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3])
    #define MULTIPLY(d, a, b) PTX("wgmma.mma_async.sync.aligned.m64n8k32.s32.s8.s8 " \
      "{%%0, %%1, %%2, %%3}, %%4, %%5, 1;" : SUMS(d) : "l"(a), "l"(b))
    __shared__ alignas(128) signed char a[2048], b[256];
    __device__ int offset_of(int line, int k) {
      return line / 8 * 256 + k / 16 * 128 + line %% 8 * 16 + k %% 16;
    }
  ]]):format(process.root),
}

local PRODUCT = [[
  for (int i = t; i < 2048; i += 128) {
    int line = i / 32, k = i % 32;
    if (HAS_A) a[offset_of(line, k)] = k < n;
    if (line < 8 && HAS_B) b[offset_of(line, k)] = k < n ? 2 : 0;
  }
  FENCE_PROXY();
  __syncthreads();
  int d[4] = {};
  u64 of_a = descriptor(a, 128, 256, 0), of_b = descriptor(b, 128, 256, 0);
  AT_FENCE WGMMA_FENCE();
  AT_PRODUCT MULTIPLY(d, of_a, of_b);
  AT_COMMIT WGMMA_COMMIT();
  AT_WAIT WGMMA_WAIT(0);
  PTX("" : SUMS(d) :);
  AT_STORE out[t] = d[0];]]

--- The product, with these conditions for its HAS_ words, and this code at its AT_ words.
local function product(parts)
  return (
    PRODUCT:gsub("HAS_%u", function(word)
      return parts[word] or "true"
    end):gsub("AT_%u+", function(word)
      return parts[word] or ""
    end)
  )
end

describe("a warpgroup's product", function()
  it("brings together lanes that have parted", function()
    local detour = "if (t % 3) out[128 + t] = in[t];"
    local body = product { AT_FENCE = detour, AT_COMMIT = detour, AT_WAIT = detour }
    sim.holds(sim.run(body, OPTIONS), 128, function()
      return 10
    end)
  end)

  for _, place in ipairs { "AT_FENCE", "AT_PRODUCT", "AT_COMMIT", "AT_WAIT" } do
    it(("reports a %s that one lane makes for its warp"):format(place:sub(4):lower()), function()
      local body = product { [place] = "if (t % 32 == 0)", AT_STORE = "if (t % 32 == 0)" }
      sim.fails(body, OPTIONS, { "not all 32 lanes of the warp reach wgmma" })
    end)
  end

  it("blames the lanes, and not the other warps, where one thread issues it", function()
    sim.fails(product { AT_PRODUCT = "if (t == 0)" }, OPTIONS, { "reach wgmma: only 0x" })
  end)

  it("reports descriptors that differ between its warps or its lanes", function()
    sim.fails(product { AT_FENCE = "of_a += t / 32 == 2;" }, OPTIONS, {
      "thread (64, 0, 0): the threads of a warpgroup disagree: its descriptor of A",
    })
    sim.fails(product { AT_FENCE = "of_b += t % 32 == 7;" }, OPTIONS, {
      "disagree: its descriptor of B",
    })
  end)

  it("lets unwritten rows and columns pass, if their results are not used", function()
    local parts = { HAS_A = "line < 19", HAS_B = "line < 3" }
    local function storing(condition)
      parts.AT_STORE = ("int row = t / 32 * 16 + t %% 32 / 4, column = t %% 4 * 2; if (%s)"):format(condition)
      return product(parts)
    end
    assert.equal(10, sim.run(storing "row < 19 && column < 3", OPTIONS)[42])
    sim.fails(storing "row < 20 && column < 3", OPTIONS, { "thread (44, 0, 0): read of unwritten", "a[560]" })
    sim.fails(storing "row < 19 && column < 5", OPTIONS, { "read of unwritten", "b[64]" })
  end)

  it("lets unwritten integers pass where they meet zeros", function()
    assert.equal(10, sim.run(product { HAS_A = "k < n" }, OPTIONS)[128])
    assert.equal(10, sim.run(product { HAS_B = "k < n" }, OPTIONS)[128])
    sim.fails(product { HAS_B = "k < n - 1" }, OPTIONS, { "read of unwritten", "b[4]" })
    sim.fails(product { HAS_A = "k < n", HAS_B = "k < n" }, OPTIONS, { "read of unwritten" })
  end)

  it("follows each unwritten element of an A in registers", function()
    local body = product({ HAS_A = "k < LIMIT" }):gsub(
      "MULTIPLY%b()",
      [[
      int *own = (int *)&a[offset_of(t / 32 * 16 + t %% 32 / 4, t %% 4 * 4)];
      PTX("wgmma.mma_async.sync.aligned.m64n8k32.s32.s8.s8 "
          "{%%0, %%1, %%2, %%3}, {%%4, %%5, %%6, %%7}, %%8, 1;"
          : SUMS(d) : "r"(own[0]), "r"(own[64]), "r"(own[32]), "r"(own[96]), "l"(of_b))]]
    )
    assert.equal(10, sim.run(body:gsub("LIMIT", "n"), OPTIONS)[128])
    sim.fails(body:gsub("LIMIT", "n - 1"), OPTIONS, { "read of unwritten" })
  end)

  it("spoils only the column of an unwritten half in a transposed B, though it meets zeros", function()
    local body = [[
      __shared__ alignas(128) short halves[16][8];
      for (int i = t; i < 2048; i += 128) a[i] = 0;
      if (t != 9 * 8 + 3) halves[t / 8][t % 8] = 0;
      FENCE_PROXY();
      __syncthreads();
      unsigned d[2];
      WGMMA_FENCE();
      PTX("wgmma.mma_async.sync.aligned.m64n8k16.f16.f16.f16 {%0, %1}, %2, %3, 0, 1, 1, 0, 1;"
          : "=r"(d[0]), "=r"(d[1]) : "l"(descriptor(a, 128, 256, 0)), "l"(descriptor(halves, 128, 256, 0)));
      WGMMA_COMMIT();
      WGMMA_WAIT(0);
      PTX("" : "+r"(d[0]) :);
      out[t] = (t % 4 == 1 ? USED : d[0]) + 1;]]
    assert.equal(1, sim.run(body:gsub("USED", "d[0] & 0xFFFF"), OPTIONS)[2])
    sim.fails(body:gsub("USED", "d[0] >> 16"), OPTIONS, { "read of unwritten", "halves[9][3]" })
  end)

  it("is refused by name where it is sparse", function()
    for _, words in ipairs { "sp.sync.aligned", "sync.aligned.sp" } do
      local name = ("wgmma.mma_async.%s.m64n8k64.s32.s8.s8"):format(words)
      local sparse = 'PTX("%s {%%0, %%1, %%2, %%3}, %%4, %%4, %%5, 0, 1;" : SUMS(d) : "l"(of_a), "r"(n));'
      sim.fails(product { AT_COMMIT = sparse:format(name) }, OPTIONS, {
        ("uses '%s', which the simulator does not support"):format(name),
      })
    end
  end)
end)
