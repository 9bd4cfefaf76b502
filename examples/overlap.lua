-- How much of a copy can hide behind a kernel? Each chunk goes to the device, through a kernel, and back.
-- Streams let one chunk's copies run beside another's kernel, but only from pinned memory.
local lab = require "cudalab"

-- The simulator takes a smaller size and a shorter kernel, to be quick.
local simulated = lab.device().simulated
local chunks, chunk, rounds = 8, simulated and 1 << 18 or 1 << 22, simulated and 16 or 2400
local n = chunks * chunk
local kernel = lab.kernel { file = "../kernels/pipeline.cu", name = "refine" }
local buffer = lab.array("float", n)

local function pipeline(name, memory, stream_count)
  local input = lab.array("float", n, { memory = memory }):random { seed = 1 }
  local output = lab.array("float", n, { memory = memory })
  local streams, steps = {}, {}
  for index = 1, chunks do
    local first, last = (index - 1) * chunk + 1, index * chunk
    local from, part, to = input:sub(first, last), buffer:sub(first, last), output:sub(first, last)
    local refine = kernel:bind { threads = chunk, block = 256, args = { part, chunk, rounds } }
    streams[index] = streams[index - stream_count] or lab.stream()
    steps[index] = function()
      part:copy(from)
      refine()
      to:copy(part)
    end
  end
  local function work()
    for index, step in ipairs(steps) do
      lab.on(streams[index], step)
    end
  end
  return { name = name, work = work, outputs = { output } }
end

local variants =
  { pipeline("serial", "pinned", 1), pipeline("pageable", "pageable", 8), pipeline("streams", "pinned", 8) }
print(lab.compare { variants = variants })
for _, variant in ipairs(variants) do
  print("\n" .. variant.name .. ":")
  print(lab.trace(variant.work))
end
