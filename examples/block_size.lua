-- Which block size suits SAXPY, and how far is the best one from what the hardware allows?
local lab = require "cudalab"

-- Far more than L2 holds. The simulator takes a smaller size, to be quick.
local n = lab.device().simulated and 1 << 24 or 1 << 26
local x = lab.array("float", n):random()
local y = lab.array("float", n):random()
local saxpy = lab.kernel { file = "../kernels/vector.cu", name = "saxpy" }

local function build(p)
  return saxpy:bind { threads = n, block = p.block, args = { 2, x, y, n } }
end

local sweep = lab.sweep {
  space = { block = { 32, 64, 128, 256, 512, 1024 } },
  build = build,
  check = { y },
  profile = true,
}
print(sweep)
print()
print(sweep.best.roofline)

if arg[1] then
  lab.save(sweep, arg[1])
end
