-- Is the highest occupancy the fastest? Fewer registers let more warps onto an SM, but what finds no register
-- is spilled to memory.
local lab = require "cudalab"

local small = lab.device().simulated
local threads, block, rounds = small and 1 << 15 or 1 << 19, 256, small and 4 or 64
local input, output = lab.array("float", 64 * threads):random { max = 0.5 }, lab.array("float", 64 * threads)

local function compile(p)
  return lab.kernel { file = "../kernels/pressure.cu", name = "mix", max_registers = p.max_registers }
end

local sweep = lab.sweep {
  space = { max_registers = { 32, 40, 48, 64, 80, 128 } },
  build = function(p)
    return compile(p):bind { threads = threads, block = block, args = { input, output, rounds } }
  end,
  check = { output },
}

print "registers   spilled bytes   occupancy"
for _, row in ipairs(sweep.rows) do
  local kernel = compile(row.params)
  print(("%9d   %13d   %8.0f%%"):format(kernel.registers, kernel.spill_bytes, 100 * kernel:occupancy(block)))
end
print()
print(sweep)
if small then
  print "skipped: the cost of the spills, which the simulator's estimates leave out"
end
