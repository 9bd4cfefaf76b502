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
    __device__ int offset_of(int line, int k) { return line / 8 * 256 + k / 16 * 128 + line %% 8 * 16 + k %% 16; }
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
