-- Which block size, and how many elements a thread, suit the application's kernel on its own data?
-- main.c lends the two arrays and the stream, and takes the sweep and the winner's code.
local lab = require "cudalab"

local input, output, stream = ...

local function kernel(items)
  return lab.kernel { file = "smooth.cu", name = "smooth", defines = { ITEMS = items } }
end

local sweep = lab.on(stream, function()
  return lab.sweep {
    space = { block = { 64, 128, 256, 512 }, items = { 1, 2, 4, 8 } },
    build = function(p)
      local threads = (#input + p.items - 1) // p.items
      return kernel(p.items):bind { threads = threads, block = p.block, args = { input, output, #input } }
    end,
    check = { output },
  }
end)
print(sweep)

return sweep, kernel(sweep.best.params.items).module.cubin
