-- How often a kernel ties with itself, and how often one that does 2% more work is told from it.
local lab = require "cudalab"

local RUNS = 20
local SOURCE = [[
__global__ void chain(float *out, int steps) {
  float value = threadIdx.x;
#pragma unroll 10
  for (int step = 0; step < steps; step++) value = value * 0.5f + 1;
  out[blockIdx.x * blockDim.x + threadIdx.x] = value;
}
__global__ void copy(const float *in, float *out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = in[i];
}
]]

local module, n = lab.compile { source = SOURCE }, 1 << 25
local input, output = lab.array("float", n):random(), lab.array("float", n)

local CASES = {
  {
    name = "arithmetic",
    build = function(percent)
      return module:kernel("chain"):bind { grid = 128, block = 128, args = { output, 500 * percent } }
    end,
  },
  {
    name = "memory",
    build = function(percent)
      local count = percent * 300000
      return module:kernel("copy"):bind { threads = count, block = 256, args = { input, output, count } }
    end,
  },
}

local INSTRUMENTS = {
  {
    name = "compare",
    run = function(build, other)
      return lab.compare { variants = { { "other", build(other) }, { "plain", build(100) } } }
    end,
  },
  {
    name = "sweep",
    run = function(build, other)
      return lab.sweep {
        space = { percent = { other, 100 } },
        build = function(p)
          return build(p.percent)
        end,
      }
    end,
  },
}

for _, case in ipairs(CASES) do
  for _, instrument in ipairs(INSTRUMENTS) do
    local ties, found, ratios = 0, 0, 0
    for _ = 1, RUNS do
      ties = ties + #instrument.run(case.build, 100).ties
      local result = instrument.run(case.build, 102)
      found = found + (result.best == result.rows[2] and #result.ties == 0 and 1 or 0)
      ratios = ratios + result.rows[1].time.median / result.rows[2].time.median
    end
    local line = "%-10s %-7s  ties with itself %d of %d; 2%% more work (%.2f%% more time) found %d of %d"
    print(line:format(case.name, instrument.name, ties, RUNS, 100 * (ratios / RUNS - 1), found, RUNS))
  end
end
print "targets: 19 of 20"
