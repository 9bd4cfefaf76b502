--- A profile as text.

local format = require "cudalab.report.format"
local parts = require "cudalab.report.parts"
local tables = require "cudalab.runtime.tables"

local MOST_KERNELS, MOST_SHARES, LEAST_SHARE = 12, 4, 0.05

--- The largest few: "dram 81%, l2 76%".
---@param shares? table<string, number>
---@return string?
local function largest(shares)
  local names = tables.sorted_keys(shares or {})
  local words = {}
  while shares and #names > 0 and #words < MOST_SHARES do
    local top = 1
    for index, name in ipairs(names) do
      top = shares[name] > shares[names[top]] and index or top
    end
    local name = table.remove(names, top)
    words[#words + 1] = shares[name] >= LEAST_SHARE and name .. " " .. format.percent(shares[name]) or nil
  end
  return words[1] and table.concat(words, ", ")
end

---@param occupancy? { theoretical: number, achieved?: number, limiter: string }
---@return string?
local function occupancy_text(occupancy)
  return occupancy
    and ("%s%s at most, limited by %s"):format(
      occupancy.achieved and format.percent(occupancy.achieved) .. " achieved, " or "",
      format.percent(occupancy.theoretical),
      occupancy.limiter
    )
end

---@param profile cudalab.Profile
---@return string
local function facts(profile)
  local longest, several = profile.kernels[profile.longest], #profile.kernels > 1
  return parts.facts {
    { several and "launches" or "kernel", several and format.count(#profile.kernels) or longest.name },
    { "time", parts.duration(profile.time, profile.estimate) },
    { "FLOPs", parts.maybe(profile.flops, format.count) },
    {
      profile.simulated and "DRAM bytes (modelled)" or "DRAM bytes",
      parts.maybe(profile.dram_bytes, format.count),
    },
    { "global sectors", parts.maybe(profile.global_sectors, format.count) },
    { "sectors per load request", parts.maybe(profile.sectors_per_request, format.short) },
    { "shared wavefronts", parts.maybe(profile.shared_wavefronts, format.count) },
    { "bank conflicts", parts.maybe(profile.bank_conflicts, format.count) },
    { "longest kernel", several and longest.name or nil },
    { "registers", tostring(longest.registers) },
    { "occupancy", occupancy_text(profile.occupancy) },
    { "busiest units", largest(profile.utilization) },
    { "busiest units (estimate)", largest(profile.estimated_utilization) },
    { "warp states", largest(profile.stalls) },
    { "verdict", parts.verdict(profile) },
  }
end

---@param profile cudalab.Profile
---@return string
local function kernel_table(profile)
  local rows =
    { { "kernel", profile.simulated and "estimate" or "time", "DRAM", "bank conflicts", "verdict" } }
  for index = 1, math.min(#profile.kernels, MOST_KERNELS) do
    local kernel = profile.kernels[index]
    rows[#rows + 1] = {
      kernel.name,
      format.seconds(kernel.time or kernel.estimate --[[@as number]]),
      parts.maybe(kernel.dram_bytes, format.bytes) or "",
      parts.maybe(kernel.bank_conflicts, format.count) or "",
      parts.verdict(kernel) or "",
    }
  end
  local rest = #profile.kernels - MOST_KERNELS
  return format.table(rows, "lrrrl", true)
    .. (rest > 0 and ("\nand %s more"):format(format.count(rest)) or "")
end

---@param profile cudalab.Profile
---@return string
local function metric_table(profile)
  local rows = {}
  for index = 1, math.min(#profile.kernels, MOST_KERNELS) do
    local kernel = profile.kernels[index]
    for position, name in ipairs(tables.sorted_keys(kernel.metrics)) do
      local value = kernel.metrics[name]
      rows[#rows + 1] = {
        position == 1 and kernel.name or "",
        name,
        math.type(value) == "integer" and format.count(value) or format.short(value),
      }
    end
  end
  local rest = #profile.kernels - MOST_KERNELS
  return format.table(rows, "llr")
    .. (rest > 0 and ("\nand %s more launches"):format(format.count(rest)) or "")
end

---@param profile cudalab.Profile
---@return string
local function text(profile)
  local body = profile.unavailable and "no counters: " .. profile.unavailable or ""
  if profile.metrics then
    body = metric_table(profile)
  elseif profile.longest then
    body = facts(profile) .. (#profile.kernels > 1 and "\n\n" .. kernel_table(profile) or "")
  end
  return parts.page(
    profile,
    parts.heading(profile, profile.method),
    body,
    tables.map(profile.findings, parts.finding)
  )
end

return { text = text }
