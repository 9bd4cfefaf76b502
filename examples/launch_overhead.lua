-- Is the kernel the problem at all? Ten thousand tiny launches spend most of their time being issued. A graph
-- issues them all at once.
local lab = require "cudalab"

local n, launches = 1024, 10000
local values = lab.array("float", n)
local kernel = lab.kernel { file = "../kernels/vector.cu", name = "increment" }
local increment = kernel:bind { threads = n, block = 256, args = { values, n } }

local function one_by_one()
  for _ = 1, launches do
    increment()
  end
end

print(lab.trace(one_by_one))
print()

values:fill(0) -- a trace runs its work for real
print(lab.compare {
  variants = { { "launches", one_by_one }, { "graph", lab.graph(one_by_one) } },
  check = { [values] = launches },
})
