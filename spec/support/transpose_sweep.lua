-- The checked sweep of 60 transposes that `make bench` times as a whole process.
-- Usage: cudalab transpose_sweep.lua [print]. It writes the winner's seconds and name, or the whole result.
local lab = require "cudalab"

local n = 4096
local input, output = lab.array("float", n * n):random(), lab.array("float", n * n)

local sweep = lab.sweep {
  space = { TILE = { 16, 32, 64 }, ROWS = { 1, 2, 4, 8, 16 }, PAD = { 0, 1, 2, 4 } },
  build = function(p)
    return lab.kernel({ file = "../../kernels/tuned_transpose.cu", name = "transpose", defines = p }):bind {
      grid = { n / p.TILE, n / p.TILE },
      block = { p.TILE, p.ROWS },
      args = { input, output, n },
    }
  end,
  check = { output },
}
assert(sweep.ok and #sweep.rows == 60)
print(arg[1] and sweep or ("%.17g %s"):format(sweep.best.time.median, sweep.best.name))
