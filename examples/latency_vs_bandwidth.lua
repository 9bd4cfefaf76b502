-- How many warps does it take to hide DRAM's latency? Each follows a chain of pointers, one load at a time.
-- More warps take no longer, until bandwidth becomes the limit.
local lab = require "cudalab"

local device = lab.device()
local steps, most = device.simulated and 48 or 256, device.sm_count * device.max_threads_per_sm // 32
local module = lab.compile { file = "../kernels/chase.cu" }
local vectors = 32 * most * steps
local chain, counts = lab.array("int", 4 * vectors), lab.array("int", 32 * most)
module:kernel("lay_chain"):bind { threads = vectors, block = 256, args = { chain, 32 * most } }()

local sweep = lab.sweep {
  space = { warps = { 1, most // 64, most // 16, most // 4, most // 2, most } },
  build = function(p)
    local block = p.warps % 2 == 0 and p.warps > device.sm_count and 64 or 32
    return module
      :kernel("follow")
      :bind { threads = 32 * p.warps, block = block, args = { chain, counts, steps } }
  end,
  check = function(p)
    return lab.allclose(counts:sub(1, 32 * p.warps), steps)
  end,
  bytes = function(p)
    return 16 * 32 * p.warps * steps
  end,
  profile = true,
}

print(("warps   ns per load   of the DRAM roof%s"):format(device.simulated and " (estimates)" or ""))
for _, row in ipairs(sweep.rows) do
  local seconds, point = row.time.median or row.time.estimate, assert(row.roofline)
  print(
    ("%5d   %11.0f   %15.1f%%   %s"):format(
      row.params.warps,
      1e9 * seconds / steps,
      100 * point.levels.dram.share,
      point.verdict
    )
  )
end
