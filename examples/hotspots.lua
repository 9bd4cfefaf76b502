-- Where in the source does the time go? From the hot line, to the instruction that stalls, to the load that
-- it is waiting for.
local lab = require "cudalab"

local rows, columns = 16384, lab.device().simulated and 1024 or 16384
local matrix, sums = lab.array("float", rows * columns):fill(1), lab.array("float", rows)
local kernel = lab.kernel { file = "../kernels/row_sum.cu", name = "row_sum_by_thread" }
local row_sum = kernel:bind { threads = rows, block = 256, args = { matrix, sums, rows, columns } }

row_sum()
assert(lab.allclose(sums, columns))

print(lab.hotspots(row_sum, { sass = true }))
