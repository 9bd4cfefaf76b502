-- Measure, change one thing, measure again. A pipeline copies matrices in, sums their rows, and adjusts the
-- sums in many small steps. Each round measures again, and applies a fix if cudalab's findings call for it.
local lab = require "cudalab"

local small = lab.device().simulated
local chunks, rows, columns, steps = 8, small and 256 or 512, small and 1024 or 8192, small and 16 or 80
local size = rows * columns
local host = lab.array("float", chunks * size, { memory = "pinned" }):fill(1)
local matrices, sums = lab.array("float", chunks * size), lab.array("float", chunks * rows)
local row_sums = lab.compile { file = "../kernels/row_sum.cu" }
local increment = lab.kernel { file = "../kernels/vector.cu", name = "increment" }

local function pipeline(fixed)
  local row_sum = row_sums:kernel(fixed.uncoalesced and "row_sum_by_warp" or "row_sum_by_thread")
  local parts = {}
  for index = 1, chunks do
    local from, matrix =
      host:sub((index - 1) * size + 1, index * size), matrices:sub((index - 1) * size + 1, index * size)
    local out = sums:sub((index - 1) * rows + 1, index * rows)
    local sum = row_sum:bind {
      threads = rows * (fixed.uncoalesced and 32 or 1),
      block = 256,
      args = { matrix, out, rows, columns },
    }
    parts[index] =
      { from = from, matrix = matrix, sum = sum, stream = fixed.no_overlap and lab.stream() or nil }
  end
  local adjust = increment:bind { threads = #sums, block = 256, args = { sums, #sums } }
  local function work(stream)
    for _, part in ipairs(parts) do
      part.matrix:copy(part.from, part.stream)
      part.sum(part.stream)
    end
    for _, part in ipairs(fixed.no_overlap and parts or {}) do
      stream:wait(part.stream:record())
    end
    for _ = 1, chunks * steps do
      adjust()
    end
  end
  return fixed.launch_overhead and lab.graph(work) or work
end

local fixed, variants = {}, { { "first try", pipeline {} } }
for _, fix in ipairs {
  { "no_overlap", "streams" },
  { "uncoalesced", "coalesced" },
  { "launch_overhead", "graph" },
} do
  local id, work = fix[1], variants[#variants][2]
  local result = id == "uncoalesced" and lab.profile(work, { limit = 1 }) or lab.trace(work)
  for _, finding in ipairs(result.findings) do
    if finding.id == id then
      print(("%s: %s.\n  %s"):format(id, finding.message, finding.advice))
      fixed[id] = true
      variants[#variants + 1] = { "+ " .. fix[2], pipeline(fixed) }
    end
  end
end
print()
sums:fill(0) -- a trace runs its work for real
print(lab.compare { variants = variants, check = { [sums] = columns + chunks * steps } })
