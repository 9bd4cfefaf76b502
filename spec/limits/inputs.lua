--- Makes large inputs.

local lab = require "cudalab"

local inputs = {}

--- So many lines, or items between separators. `#` is each one's number, and `~` the next one.
function inputs.numbered(count, template, separator)
  local items = {}
  for index = 1, count do
    items[index] = template:gsub("[#~]", { ["#"] = index, ["~"] = index + 1 })
  end
  return table.concat(items, separator or "\n") .. (separator and "" or "\n")
end

--- Runs the kernel `f` on the simulator, which must be selected. ptxas, which would take long, never sees it.
function inputs.run_ptx(ptx)
  local module <close> = lab.compile { source = 'extern "C" __global__ void f() {}' }
  module.ptx = ptx
  module:kernel("f"):bind { grid = 1, block = 1 }()
  lab.sync()
end

return inputs
