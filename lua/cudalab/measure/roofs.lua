--- lab.roofs: a device's ceilings, measured by the kernels of kernels/builtin/roofs.cu.

local Rig = require "cudalab.measure.rig"
local array = require "cudalab.runtime.array"
local core = require "cudalab.core"
local devices = require "cudalab.runtime.devices"
local errors = require "cudalab.runtime.errors"
local module = require "cudalab.compile.module"
local options = require "cudalab.runtime.options"
local paths = require "cudalab.runtime.paths"
local peaks = require "cudalab.analyze.peaks"
local result = require "cudalab.report.result"
local tables = require "cudalab.runtime.tables"
local time = require "cudalab.measure.time"

local roofs = {}

local DEFINES = { LOADS = 4, CHAINS = 8, STEPS = 64 }
local THREADS = 256
local VECTOR_BYTES = 16
--- Of each buffer: far beyond L2, so that the start and the end of a kernel hardly count.
local MOST_BYTES, LEAST_L2_MULTIPLE = 1 << 30, 4
local ARITHMETIC_SECONDS = 2e-3
local SAMPLES = 10
local FIGURES = { "dram", "dram_copy", "dram_read", "fp32", "fp64" }

---@param device cudalab.Device
---@return cudalab.Array both halves of the largest buffer that there is room for
local function allocate_buffer(device)
  local bytes = MOST_BYTES
  while true do
    local made, buffer = pcall(array.on, device, "float", 2 * bytes // 4)
    if made then
      return buffer
    elseif
      core.failure_kind(buffer) ~= "no_memory" or bytes // 2 < LEAST_L2_MULTIPLE * device.info.l2_bytes
    then
      errors.raise_as(
        core.failure_kind(buffer) or "failed",
        "cannot measure the roofs: %s",
        errors.without_place(buffer)
      )
    end
    bytes = bytes // 2
  end
end

--- Each is a launch, and the bytes or FLOPs that it gets through.
---@param device cudalab.Device
---@param code cudalab.Module
---@param buffer cudalab.Array
---@return table<string, { launch: cudalab.Launch, amount: number }>
local function probes(device, code, buffer)
  local half = #buffer // 2
  local from, to, vectors =
    buffer:sub(1, half):random { seed = 1 }, buffer:sub(half + 1), half * 4 // VECTOR_BYTES
  local function probe(name, threads, args, amount)
    return {
      launch = code:kernel(name):bind { threads = threads, block = THREADS, args = args },
      amount = amount,
    }
  end
  local function arithmetic(element_type, peak)
    local threads = 4 * device.info.sm_count * device.info.max_threads_per_sm
    local per_round = 2 * threads * DEFINES.CHAINS * DEFINES.STEPS
    local rounds = math.ceil(ARITHMETIC_SECONDS * (peak or 1e12) / per_round)
    local sink = core.view(to, 0, 1, element_type)
    return probe(
      ("multiply_add<%s>"):format(element_type),
      threads,
      { sink, 0.999, 0.5, rounds },
      per_round * rounds
    )
  end
  local theoretical = peaks.theoretical(device.info)
  return {
    dram_copy = probe("copy", vectors, { from, to }, 2 * VECTOR_BYTES * vectors),
    dram_read = probe("read", vectors // DEFINES.LOADS, { from, to }, VECTOR_BYTES * vectors),
    fp32 = arithmetic("float", theoretical.fp32),
    fp64 = arithmetic("double", theoretical.fp64),
  }
end

---@param device cudalab.Device
---@return table figures
local function measure(device)
  local code <close> = module.build(device, { source = core.roof_source, defines = DEFINES }, {
    "copy",
    "read",
    "multiply_add<float>",
    "multiply_add<double>",
  })
  local buffer <close> = allocate_buffer(device)
  local all, figures, notes = probes(device, code, buffer), {}, {}
  local names = tables.sorted_keys(all)
  local rig <close> = Rig.open(device, { restore = false })
  local subjects = tables.map(names, function(name)
    return rig:survey(all[name].launch)
  end)
  for index, timed in ipairs(time.measure(rig, subjects, { samples = SAMPLES })) do
    figures[names[index]] = all[names[index]].amount / timed.median // 1
    notes = timed.disturbed and timed.notes or notes
  end
  figures.dram, figures.notes = math.max(figures.dram_copy, figures.dram_read), notes
  return figures
end

--- A card's roofs are kept until its driver, its clocks or the probes change.
---@param info cudalab.DeviceInfo
---@return string?
local function cache_path(info)
  local folder = core.cache_folder()
  local key =
    { core.version, core.roof_source, info.id, info.driver_version, info.clock // 1 | 0, info.sm_count }
  return folder and folder .. "/roofs/" .. core.digest(table.concat(key, "\n"))
end

--- The file holds FIGURES in order, as whole numbers, and then the digest of those.
---@param path? string
---@return table?
local function recall(path)
  local body, digest = (path and paths.try_read(path) or ""):match "^([%d ]+)\n(%x+)\n$"
  if not body or core.digest(body) ~= digest then
    return nil
  end
  local figures, next_number = {}, body:gmatch "%d+"
  for _, name in ipairs(FIGURES) do
    figures[name] = tonumber(next_number()) + 0.0
  end
  return figures
end

---@param path string
---@param figures table
local function remember(path, figures)
  local body = table.concat(
    tables.map(FIGURES, function(name)
      return figures[name] // 1 | 0
    end),
    " "
  )
  core.replace_file(path, body .. "\n" .. core.digest(body) .. "\n")
end

--- Call it before opening a rig: measuring the roofs needs one of its own.
---@param device cudalab.Device
---@param refresh? boolean
---@return cudalab.Roofs
function roofs.of(device, refresh)
  if refresh or not device.roofs then
    local figures
    if device.can.time then
      local path = cache_path(device.info)
      figures = not refresh and recall(path)
      if not figures then
        figures = measure(device)
        if path and #figures.notes == 0 then
          remember(path, figures)
        end
      end
    end
    device.roofs = peaks.roofs(device.info, figures)
  end
  return result.new("roofs", device.info, tables.copy(device.roofs) --[[@as table]])
end

---@param given? { refresh?: boolean }
---@return cudalab.Roofs
function roofs.run(given)
  local refresh = options.check(given, "lab.roofs", { "refresh" }).refresh
  return roofs.of(devices.current(), options.typed(refresh, "refresh", "boolean"))
end

return roofs
