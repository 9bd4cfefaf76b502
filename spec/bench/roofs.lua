-- The roofs, measured afresh, and how long that takes.
local core = require "cudalab.core"
local lab = require "cudalab"

lab.array("int", 1)
local start = core.now()
print(lab.roofs { refresh = true })
print(("measured in %.2f s; targets: 3,000 GB/s and 62 TFLOP/s FP32"):format(core.now() - start))
