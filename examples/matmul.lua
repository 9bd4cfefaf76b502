-- How near to cuBLAS does a matrix product get? Each rung reads its operands from nearer by: through L1, from
-- shared memory, and from registers.
local lab = require "cudalab"

local simulated = lab.device().simulated
local n = simulated and 256 or 4096 -- the simulator's size is quick, but too small to fill a GPU
local a, b, c =
  lab.array("float", n * n):random(), lab.array("float", n * n):random(), lab.array("float", n * n)
local args = { a, b, c, n }

local function by_element(name)
  local kernel = lab.kernel { file = "../kernels/matmul.cu", name = name }
  return kernel:bind { threads = { n, n }, block = { 32, 32 }, args = args }
end

local blocked = lab.kernel { file = "../kernels/sgemm.cu", name = "matmul_registers" }
local variants = {
  { "naive", by_element "matmul_naive" },
  { "shared tiles", by_element "matmul_tiled" },
  { "registers", blocked:bind { grid = { n / 128, n / 128 }, block = 128, args = args } },
}
if simulated then
  print "skipped: cuBLAS, which needs a GPU"
else
  local cublas = lab.host { file = "../kernels/cublas_sgemm.cu", name = "matmul_cublas", link = { "cublas" } }
  variants[#variants + 1] = { "cuBLAS", cublas:bind { args = args } }
end

local result =
  lab.compare { variants = variants, check = { c }, clock = "device", flops = 2 * n ^ 3, profile = true }
print(result)
if not simulated then
  print(
    ("\nregisters reach %.0f%% of cuBLAS"):format(
      100 * result.rows[4].time.median / result.rows[3].time.median
    )
  )
end
