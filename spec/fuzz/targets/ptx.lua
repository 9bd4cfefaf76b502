-- The seeds of spec/fuzz/ptx.c.

local support = require "spec.fuzz.support"

local target = { longest = 12000 }

--- Each kernel alone, with what its module has besides kernels.
function target.seeds(add)
  for _, module in ipairs(support.modules { "kernels", "kernels/builtin", "spec/conformance" }) do
    local kernels, source = {}, support.read(module.file):sub(1, 600)
    local ptx = module.ptx:gsub("//[^\n]*", ""):gsub("%.section%s+%S+%s*%b{}", ""):gsub("[ \t]+", " ")
    local rest = ptx:gsub("%.entry[^{;]*%b{}", function(kernel)
      kernels[#kernels + 1] = kernel
      return ""
    end)
    for _, kernel in ipairs(kernels) do
      local needed = rest:gsub("%.func[^{;]*%b{}", function(callee)
        return not kernel:find(callee:match "([%w_$]+)%s*%(" or "", 1, true) and "" or nil
      end)
      add((needed .. kernel):gsub("%s*\n%s*", "\n"):gsub("%.visible%s+%f[.]", "") .. "\0" .. source)
    end
  end
end

return target
