-- What do bank conflicts cost? Both variants transpose a matrix through a tile in shared memory. They differ
-- by one unused column in the tile, which moves each of its rows on to the next bank.
local lab = require "cudalab"

local n = 4096
local input = lab.array("float", n * n):random()
local output = lab.array("float", n * n)

local function transpose(pad)
  local kernel = lab.kernel { file = "../kernels/transpose.cu", name = "transpose", defines = { PAD = pad } }
  return kernel:bind { grid = { n // 32, n // 32 }, block = { 32, 8 }, args = { input, output, n } }
end

local comparison = lab.compare {
  variants = { naive = transpose(0), padded = transpose(1) },
  baseline = "naive",
  check = { output },
  profile = true,
}
print(comparison)

-- Given a file's name, it also saves the result, and where the slower variant spends its time.
if arg[1] then
  lab.save({ comparison, lab.hotspots(transpose(0)) }, arg[1])
end
