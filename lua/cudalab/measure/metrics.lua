--- The hardware counters behind a profile, and their device-neutral names.

local tables = require "cudalab.runtime.tables"

local metrics = {}

local ELAPSED, ACTIVE = ".avg.pct_of_peak_sustained_elapsed", ".avg.pct_of_peak_sustained_active"

--- Units inside an SM are judged over its active cycles, so that a small grid does not hide a full one.
local UTILIZATION = {
  dram = "gpu__dram_throughput" .. ELAPSED,
  l2 = "lts__throughput" .. ELAPSED,
  l1 = "l1tex__throughput" .. ACTIVE,
  fp32 = "sm__pipe_fma_cycles_active" .. ACTIVE,
  fp64 = "sm__pipe_fp64_cycles_active" .. ACTIVE,
  fp16 = "sm__inst_executed_pipe_fp16" .. ACTIVE,
  tensor = "sm__pipe_tensor_cycles_active" .. ACTIVE,
  integer = "sm__pipe_alu_cycles_active" .. ACTIVE,
  special = "sm__inst_executed_pipe_xu" .. ACTIVE,
  issue = "sm__issue_active" .. ACTIVE,
}

-- stylua: ignore
local STALLS = {
  "barrier", "branch_resolving", "dispatch_stall", "drain", "gmma", "imc_miss", "lg_throttle",
  "long_scoreboard", "math_pipe_throttle", "membar", "mio_throttle", "misc", "no_instruction", "not_selected",
  "selected", "short_scoreboard", "sleeping", "tex_throttle", "wait",
}

local PRECISIONS = { fp16 = "h", fp32 = "f", fp64 = "d" }
local OPERATIONS = { add = 1, mul = 1, fma = 2 }
local TENSOR_SOURCES = { "fp16", "bf16_dst_fp32", "tf32_dst_fp32", "fp64", "fp8" }

local SINGLE = {
  dram_read_bytes = "dram__bytes_read.sum",
  dram_write_bytes = "dram__bytes_write.sum",
  occupancy = "sm__warps_active" .. ACTIVE,
  active_lanes = "smsp__thread_inst_executed_per_inst_executed.ratio",
}

--- These replace the patched kernel's own counts, which miss generic accesses and include an instruction
--- whose lanes are all switched off.
local COUNTS = {
  global_load_requests = "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum",
  global_load_sectors = "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum",
  global_store_requests = "l1tex__t_requests_pipe_lsu_mem_global_op_st.sum",
  global_store_sectors = "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum",
}

---@param reason string
---@return string
local function stall_metric(reason)
  return "smsp__warps_issue_stalled_" .. reason .. ".sum"
end

---@param letter string
---@param operation string
---@return string
local function flop_metric(letter, operation)
  return ("smsp__sass_thread_inst_executed_op_%s%s_pred_on.sum"):format(letter, operation)
end

---@param source string
---@return string
local function tensor_metric(source)
  return "sm__ops_path_tensor_src_" .. source .. ".sum"
end

--- All that a profile reads. A chip gives those that it has.
---@return string[]
function metrics.standard()
  local names =
    tables.set(tables.join(tables.map(STALLS, stall_metric), tables.map(TENSOR_SOURCES, tensor_metric)))
  for _, group in ipairs { UTILIZATION, SINGLE, COUNTS } do
    for _, name in pairs(group) do
      names[name] = true
    end
  end
  for _, letter in pairs(PRECISIONS) do
    for operation in pairs(OPERATIONS) do
      names[flop_metric(letter, operation)] = true
    end
  end
  return tables.sorted_keys(names)
end

---@param values table<string, number>
---@param half_lanes? integer
---@return table<string, number>?
local function flops_of(values, half_lanes)
  local flops = {}
  for precision, letter in pairs(PRECISIONS) do
    for operation, weight in pairs(OPERATIONS) do
      local count = values[flop_metric(letter, operation)]
      if not count then
        return nil
      end
      flops[precision] = (flops[precision] or 0) + weight * count * (letter == "h" and (half_lanes or 2) or 1)
    end
  end
  for _, source in ipairs(TENSOR_SOURCES) do
    local count = values[tensor_metric(source)]
    flops.tensor = count and (flops.tensor or 0) + count or flops.tensor
  end
  return flops
end

---@param values table<string, number>
---@return table<string, number>?
local function stalls_of(values)
  local stalls, total = {}, 0
  for _, reason in ipairs(STALLS) do
    stalls[reason] = values[stall_metric(reason)]
    total = total + (stalls[reason] or 0)
  end
  for reason, cycles in pairs(stalls) do
    stalls[reason] = cycles / total
  end
  return total > 0 and stalls or nil
end

--- Adds to a kernel's figures what the standard metrics say.
---@param kernel cudalab.KernelFigures
---@param values table<string, number> by CUPTI's names
function metrics.interpret(kernel, values)
  kernel.utilization = {}
  for unit, name in pairs(UTILIZATION) do
    kernel.utilization[unit] = values[name] and values[name] / 100
  end
  kernel.dram_read_bytes, kernel.dram_write_bytes =
    values[SINGLE.dram_read_bytes], values[SINGLE.dram_write_bytes]
  kernel.occupancy.achieved = values[SINGLE.occupancy] and values[SINGLE.occupancy] / 100
  kernel.active_lanes = values[SINGLE.active_lanes]
  kernel.flops_by_precision = flops_of(values, kernel.half_lanes)
  kernel.stalls = stalls_of(values)
  for count, name in pairs(COUNTS) do
    kernel.counts[count] = values[name] or kernel.counts[count]
  end
end

return metrics
