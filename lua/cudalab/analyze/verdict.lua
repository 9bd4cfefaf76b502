--- Names what holds a kernel back, from how busy each of its units is.

local verdict = {}

--- Where no unit reaches this share of its peak, the kernel is waiting, not working.
verdict.BUSY = 0.6
--- Issuing a launch takes about this long, so a shorter kernel cannot keep the GPU busy.
verdict.LAUNCH_SECONDS = 3.5e-6
--- L2 carries all of DRAM's traffic, so it is the limit only when it is clearly busier.
local L2_MARGIN = 0.05
--- Issue slots carry every other unit's work, so they are the limit only when no unit is.
local FULL_ISSUE = 0.75

--- On a tie the earlier wins.
local UNITS = {
  { "dram", "memory-bound" },
  { "l2", "memory-bound" },
  { "l1", "memory-bound" },
  { "tensor", "compute-bound" },
  { "fp64", "compute-bound" },
  { "fp32", "compute-bound" },
  { "fp16", "compute-bound" },
  { "special", "compute-bound" },
  { "integer", "compute-bound" },
}

--- A unit's name in terms of what this kernel does with it.
---@param unit string
---@param kernel cudalab.KernelFigures
---@return string
local function refine(unit, kernel)
  local counts, flops = kernel.counts or {}, kernel.flops_by_precision
  local others = (counts.global_lines or (counts.global_sectors or 0) / 4) + (counts.local_sectors or 0) / 4
  if unit == "l1" and (counts.shared_wavefronts or 0) > others then
    return "shared"
  elseif unit == "fp32" and flops and flops.fp32 <= (flops.fp16 or 0) then
    return (flops.fp16 or 0) > 0 and "fp16" or "integer" -- the same pipe multiplies integers and halves
  end
  return unit
end

---@param kernel cudalab.KernelFigures
---@return string? verdict nil without counters
---@return string? limiter
---@return number? share how busy the limiter is
function verdict.of(kernel)
  local busy = kernel.utilization or kernel.estimated_utilization
  if not busy or not busy.dram then
    return nil
  end
  local top = UNITS[1]
  for _, unit in ipairs(UNITS) do
    local share = busy[unit[1]] or 0
    if share > busy[top[1]] and (unit[1] ~= "l2" or share > busy.dram + L2_MARGIN) then
      top = unit
    end
  end
  local share = busy[top[1]]
  if (kernel.time or kernel.estimate) < verdict.LAUNCH_SECONDS then
    return "overhead-bound", "launch"
  elseif share >= verdict.BUSY or (top == UNITS[1] and (busy.l2 or 0) >= verdict.BUSY) then
    return top[2], refine(top[1], kernel), share
  elseif (busy.issue or 0) >= FULL_ISSUE then
    return "compute-bound", "issue", busy.issue
  end
  return "latency-bound", "latency"
end

return verdict
