-- The roofs, measured afresh, and how long that takes.
local core = require "cudalab.core"
local lab = require "cudalab"

lab.array("int", 1)
local start = core.now()
print(lab.roofs { refresh = true })
print(
  ("measured in %.2f s; targets: 3 s; 3,150 GB/s; 63, 33 and 700 TFLOP/s in FP32, FP64, BF16"):format(
    core.now() - start
  )
)
