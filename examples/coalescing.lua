-- Does it matter which thread reads which address? Both kernels sum the rows of a matrix. In one, the threads
-- of a warp are a whole row apart; in the other they are neighbours, and their reads merge.
local lab = require "cudalab"

local rows, columns = 16384, lab.device().simulated and 1024 or 16384
local matrix, sums = lab.array("float", rows * columns):random(), lab.array("float", rows)

local function row_sum(name, threads_per_row)
  local kernel = lab.kernel { file = "../kernels/row_sum.cu", name = name }
  return kernel:bind { threads = rows * threads_per_row, block = 256, args = { matrix, sums, rows, columns } }
end

print(lab.compare {
  variants = {
    { "thread per row", row_sum("row_sum_by_thread", 1) },
    { "warp per row", row_sum("row_sum_by_warp", 32) },
  },
  check = { sums },
  profile = true,
})
