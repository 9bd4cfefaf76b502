-- The speed-up that examples/overlap.lua finds, beside the same pipeline in C.
local lab = require "cudalab"
local process = require "spec.support.process"

local EXAMPLE = "examples/overlap.lua"

local folder <close> = process.temp_dir()
local kernel = lab.kernel { file = "../../kernels/pipeline.cu", name = "refine" }
local rounds = process.read_file(EXAMPLE):match "or (%d+)\nlocal n ="
local baseline = process.run {
  process.build .. "/bench/pipeline",
  folder:write("k.cubin", kernel.module.cubin),
  kernel.symbol,
  rounds,
}
local serial, streamed = baseline.stdout:match "(%S+) (%S+)"
local found = process.cudalab({ EXAMPLE }).stdout:match "\nstreams [^\n]-([%d.]+)×"
print(
  ("cudalab %s×, C %.2f× (%.2f ms to %.2f ms); target: within 10%%"):format(
    found,
    serial / streamed,
    1e3 * serial,
    1e3 * streamed
  )
)
