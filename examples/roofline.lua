-- Is a kernel held back by bytes or by FLOPs? Three kernels on one roofline, and then one kernel whose
-- arithmetic grows until it crosses the ridge.
local lab = require "cudalab"

local small = lab.device().simulated -- smaller sizes, to be quick
local n, side = small and 1 << 21 or 1 << 26, small and 256 or 2048
local x, y, z = lab.array("float", n):fill(1), lab.array("float", n):fill(2), lab.array("float", n)

local function bind(file, name, shape)
  return lab.kernel({ file = "../kernels/" .. file, name = name }):bind(shape)
end

local add = bind("intensity.cu", "vector_add", { threads = n, block = 256, args = { x, y, z, n } })
local saxpy = bind("vector.cu", "saxpy", { threads = n, block = 256, args = { 4, x, y, n } })
local product = z:sub(1, side * side)
local matmul = bind(
  "matmul.cu",
  "matmul_tiled",
  { threads = { side, side }, block = { 32, 32 }, args = { x, y, product, side } }
)

local function describe(row)
  local point = row.roofline
  print(
    ("%-12s %8.3f FLOP/byte  region %-8s %s (%s)"):format(
      row.name,
      point.intensity,
      point.region,
      point.verdict,
      point.limiter
    )
  )
end

print(lab.roofs())
print()
for _, case in ipairs {
  { "vector add", add, { [z] = 3 } },
  { "SAXPY", saxpy, { [y] = 6 } },
  { "matmul", matmul, { [product] = 2 * side } },
} do
  describe(lab.compare({ variants = { { case[1], case[2] } }, check = case[3], profile = true }).best)
end

print()
local sweep = lab.sweep {
  space = { steps = { 4, 16, 64, 128, 256 } },
  build = function(p)
    return bind(
      "intensity.cu",
      ("iterate<%d>"):format(p.steps),
      { threads = n / 4, block = 256, args = { x, z, 0.5 } }
    )
  end,
  check = { [z] = 1 }, -- 1 is where the iteration stays
  profile = true,
}
for _, row in ipairs(sweep.rows) do
  describe(row)
end
