--- The conformance cases, and how one is observed. See common.cuh for what the kernels have in common.
local lab = require "cudalab"

local COLUMN = 1024
local INPUT_WORDS, OUTPUT_WORDS = 16 * COLUMN, 32 * COLUMN

--- The counts that the hardware makes the same way every time.
local COUNTS = {
  "global_sectors",
  "global_sectors_ideal",
  "global_load_requests",
  "global_load_sectors",
  "global_store_requests",
  "global_store_sectors",
  "shared_wavefronts",
  "shared_wavefronts_ideal",
  "flops_fp32",
  "flops_fp64",
}

local STRIDES = { 0, 1, 2, 3, 4, 8, 16, 17, 32, 33 }
local NAMED_PATTERNS = 14
local MASKS = { 0x1, 0xFF, 0xFFFF, 0x55555555, 0x01010101, 0x00FF00FF, 0xF000000F, 0x7FFFFFFE }
local MASKED_PATTERNS = { 0, 1, 8, -1 }

local directory = debug.getinfo(1, "S").source:match("^@(.*)/") or "."

local function kernels_of(file)
  local source <close> = assert(io.open(directory .. "/" .. file))
  local names = {}
  for name in source:read("a"):gmatch("\nKERNEL%(([%w_]+)%)") do
    names[#names + 1] = name
  end
  return names
end

local function add_patterns(cases, kernel)
  local function add(p, mask)
    local name = ("%s/%d/%x"):format(kernel, p, mask)
    local q = mask < 2 ^ 31 and mask or mask - (1 << 32)
    cases[#cases + 1] =
      { name = name, file = "memory.cu", kernel = kernel, grid = 1, block = 32, p = p, q = q }
  end
  for _, stride in ipairs(STRIDES) do
    add(stride, 0xFFFFFFFF)
  end
  for pattern = 1, NAMED_PATTERNS do
    add(-pattern, 0xFFFFFFFF)
  end
  for _, p in ipairs(MASKED_PATTERNS) do
    for _, mask in ipairs(MASKS) do
      add(p, mask)
    end
  end
end

local function list_cases()
  local cases = {}
  for _, file in ipairs { "arithmetic.cu", "halves.cu", "memory.cu", "control.cu", "algorithms.cu" } do
    for _, kernel in ipairs(kernels_of(file)) do
      if kernel == "global_atomic" or kernel == "shared_atomic" then
        add_patterns(cases, kernel)
      else
        local block = kernel:find("^merge_") and 512 or 256
        cases[#cases + 1] = {
          name = kernel,
          file = file,
          kernel = kernel,
          grid = block == 512 and 1 or 4,
          block = block,
          p = 0,
          q = 0,
        }
      end
    end
  end
  for _, access in ipairs { "global_load", "global_store", "shared_load", "shared_store" } do
    for _, bytes in ipairs { 1, 2, 4, 8, 16 } do
      add_patterns(cases, access .. "_" .. bytes)
    end
  end
  return cases
end

local all = list_cases()

--- A hash of each column of the output up to the last that is used, so that a mismatch names the result.
local function hash_columns(bytes)
  local hashes, used = {}, 0
  local format, zeros = "<" .. ("i8"):rep(32), ("\0"):rep(4 * COLUMN)
  for column = 1, OUTPUT_WORDS // COLUMN do
    local part, hash = bytes:sub((column - 1) * #zeros + 1, column * #zeros), 0
    if part ~= zeros then
      used = column
      for position = 1, #part, 256 do
        for _, word in ipairs { format:unpack(part, position) } do
          hash = ((hash ~ hash >> 29) + word) * 0x9E3779B97F4A7C15
        end
      end
    end
    hashes[column] = ("%x"):format(hash >> 32)
  end
  return used == 0 and "0" or table.concat(hashes, ",", 1, used)
end

local Bench = {}
Bench.__index = Bench

--- Arrays and modules on the current device.
local function new_bench()
  local input = lab.array("unsigned", INPUT_WORDS):random { seed = 1, min = 0, max = 0xFFFFFFFF }
  return setmetatable({ input = input, output = lab.array("unsigned", OUTPUT_WORDS), modules = {} }, Bench)
end

function Bench:bind(case)
  if not self.modules[case.file] then
    local kernels, seen = {}, {}
    for _, other in ipairs(all) do
      if other.file == case.file and not seen[other.kernel] then
        kernels[#kernels + 1], seen[other.kernel] = other.kernel, true
      end
    end
    self.modules[case.file] = lab.compile { file = case.file, kernels = kernels }
  end
  return self.modules[case.file]:kernel(case.kernel):bind {
    grid = case.grid,
    block = case.block,
    shared = case.kernel == "generic_pointers" and 1024 or 0,
    args = { self.input, self.output, case.p, case.q },
  }
end

function Bench:hash_output(launch)
  self.output:fill(0)
  launch()
  lab.sync()
  local hashes = hash_columns(self.output:bytes())
  self.output:fill(0)
  return hashes
end

--- In the order of COUNTS, with "-" for a count that the device does not give.
local function format_counts(profile)
  local fields = {}
  for i, name in ipairs(COUNTS) do
    local count = profile.kernels[1].counts[name]
    fields[i] = count and ("%d"):format(count) or "-"
  end
  return table.concat(fields, ",")
end

return { all = all, COUNTS = COUNTS, new_bench = new_bench, format_counts = format_counts }
