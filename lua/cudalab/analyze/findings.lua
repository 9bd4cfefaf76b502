--- What to change in a kernel: one rule for each kind of finding.

local format = require "cudalab.report.format"

local findings = {}

---@class cudalab.Finding
---@field id string
---@field kernel? string
---@field message string
---@field evidence string
---@field advice string
---@field file? string
---@field line? integer

--- Waste below this share of the ideal is not worth a change.
local SECTOR_WASTE, WAVEFRONT_WASTE = 0.5, 0.2
--- Nor is waste that is a small share of all that L1 does for the kernel.
local NOTICEABLE = 0.1
local LOW_OCCUPANCY = 0.5
local FEW_LANES = 20

local OCCUPANCY_ADVICE = {
  registers = "Lower max_registers or add __launch_bounds__, or give each thread more independent loads.",
  shared = "Use less shared memory in each block, or more threads for the same amount.",
  blocks = "Use larger blocks: 128 threads or more.",
  warps = "Choose a block size that divides the SM's threads, such as 256.",
  barriers = "Use fewer named barriers.",
}

--- The line that wastes most, where the waste matters.
---@param kernel cudalab.KernelProfile
---@param actual string the name of a count
---@param threshold number
---@param cost number in wavefronts, of one unit of that count
---@return cudalab.LineCounts?
local function worst_line(kernel, actual, threshold, cost)
  local counts, worst, most = kernel.counts or {}, nil, 0
  local total = (counts.shared_wavefronts or 0) + (counts.global_sectors or 0) / 4
  local waste = 0
  for _, line in ipairs(kernel.lines or {}) do
    local ideal = line.counts[actual .. "_ideal"]
    local excess = ideal and line.counts[actual] - ideal or 0
    if excess > 0 and excess >= threshold * ideal then
      waste = waste + excess
      if excess > most then
        worst, most = line, excess
      end
    end
  end
  return waste * cost >= NOTICEABLE * total and worst or nil
end

---@param sizes integer[]
---@return integer
local function volume(sizes)
  return sizes[1] * sizes[2] * sizes[3]
end

--- An id, and a function of the kernel and the device. That gives nothing, or else the message, the evidence,
--- the advice, and perhaps a line.
---@type { [1]: string, [2]: function }[]
local RULES = {
  {
    "launch_overhead",
    function(kernel)
      if kernel.limiter == "launch" then
        return "is shorter than the launch that issues it",
          ("%s%s on the device"):format(
            kernel.time and "" or "an estimated ",
            format.seconds(kernel.time or kernel.estimate)
          ),
          "Give each launch more work, fuse it with its neighbours, or capture the launches with lab.graph."
      end
    end,
  },
  {
    "uncoalesced",
    function(kernel)
      local line = worst_line(kernel, "global_sectors", SECTOR_WASTE, 1 / 4)
      if line then
        local counts = line.counts
        return ("accesses global memory in scattered pieces: %s times the sectors it needs"):format(
          format.number("%.3g", counts.global_sectors / math.max(counts.global_sectors_ideal, 1))
        ),
          ("%s sectors where %s would do"):format(
            format.count(counts.global_sectors),
            format.count(counts.global_sectors_ideal)
          ),
          "Let neighbouring threads touch neighbouring addresses, or stage the data through shared memory.",
          line
      end
    end,
  },
  {
    "bank_conflicts",
    function(kernel)
      local line = worst_line(kernel, "shared_wavefronts", WAVEFRONT_WASTE, 1)
      if line then
        local counts = line.counts
        return ("accesses shared memory with %s-way bank conflicts"):format(
          format.number("%.3g", counts.shared_wavefronts / math.max(counts.shared_wavefronts_ideal, 1))
        ),
          ("%s wavefronts where %s would do"):format(
            format.count(counts.shared_wavefronts),
            format.count(counts.shared_wavefronts_ideal)
          ),
          "Pad each row of the shared array by one element, or give neighbouring threads neighbouring words.",
          line
      end
    end,
  },
  {
    "spills",
    function(kernel)
      if (kernel.spill_bytes or 0) > 0 then
        return "spills registers to local memory",
          ("%d bytes for each thread, at %d registers"):format(kernel.spill_bytes, kernel.registers),
          "Raise max_registers or loosen __launch_bounds__, or keep fewer values alive at once."
      end
    end,
  },
  {
    "small_grid",
    function(kernel, info)
      local blocks = volume(kernel.grid)
      if blocks < info.sm_count and kernel.limiter ~= "launch" and kernel.limiter ~= "dram" then
        return ("leaves %d of %d SMs idle"):format(info.sm_count - blocks, info.sm_count),
          ("%d block%s"):format(blocks, blocks == 1 and "" or "s"),
          "Split the work over more blocks: several for each SM."
      end
    end,
  },
  {
    "low_occupancy",
    function(kernel, info)
      local occupancy = kernel.occupancy
      if
        kernel.limiter == "latency"
        and occupancy.theoretical <= LOW_OCCUPANCY
        and volume(kernel.grid) >= info.sm_count
      then
        return "has too few warps on each SM to hide its waits",
          ("occupancy is at most %s, limited by %s"):format(
            format.percent(occupancy.theoretical),
            occupancy.limiter
          ),
          OCCUPANCY_ADVICE[occupancy.limiter]
      end
    end,
  },
  {
    "divergence",
    function(kernel)
      local could_matter = kernel.verdict == "compute-bound" or kernel.verdict == "latency-bound"
      if could_matter and (kernel.active_lanes or 32) < FEW_LANES and volume(kernel.block) >= 32 then
        return "runs with much of each warp switched off",
          format.number("%.1f of 32 lanes take part in the mean instruction", kernel.active_lanes),
          "Arrange for the threads of a warp to take the same branches and loop equally long."
      end
    end,
  },
}

---@param kernel cudalab.KernelProfile
---@param info cudalab.DeviceInfo
---@return cudalab.Finding[]
function findings.of(kernel, info)
  local found = {}
  for _, rule in ipairs(RULES) do
    local message, evidence, advice, line = rule[2](kernel, info)
    if message then
      local place = line and line.file and format.place(line.file, line.line)
      found[#found + 1] = {
        id = rule[1],
        kernel = kernel.name,
        message = (place or kernel.name) .. " " .. message,
        evidence = evidence,
        advice = advice,
        file = line and line.file,
        line = line and line.line,
      }
    end
  end
  return found
end

return findings
