--- The memory levels and the precisions that have roofs.

local units = {}

--- From the farthest to the nearest.
units.LEVELS = { "dram", "l2", "l1", "shared" }
units.PRECISIONS =
  { "fp32", "fp64", "fp16", "tensor_fp64", "tensor_tf32", "tensor_fp16", "tensor_bf16", "tensor_fp8" }

--- "DRAM", "shared memory", "tensor BF16"
---@param unit string
---@return string
function units.name(unit)
  return unit == "shared" and "shared memory" or (unit:upper():gsub("^TENSOR_", "tensor "))
end

return units
