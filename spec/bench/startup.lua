-- A whole process that runs one kernel and waits for it, with a warm cache, beside the same in C.
local core = require "cudalab.core"
local process = require "spec.support.process"
local statistics = require "cudalab.analyze.statistics"

local RUNS = 7

local folder <close> = process.temp_dir()
local script = folder:write(
  "first.lua",
  [[
  local lab = require "cudalab"
  local kernel = lab.kernel { file = arg[1], name = "increment" }
  kernel:bind { threads = 1024, block = 256, args = { lab.array("float", 1024), 1024 } }()
  lab.sync()
  if arg[2] then
    assert(io.open(arg[2], "wb")):write(kernel.module.cubin):close()
    io.write(kernel.symbol)
  end
]]
)
local source, cubin = process.root .. "/kernels/vector.cu", folder.path .. "/vector.cubin"
local symbol = process.cudalab({ script, source, cubin }).stdout

local function seconds(...)
  local words = {}
  for index, word in ipairs { ... } do
    words[index] = process.quote(word)
  end
  local start = core.now()
  assert(os.execute("exec " .. table.concat(words, " ")))
  return core.now() - start
end

local from_c, from_lua = {}, {}
for run = 1, RUNS do
  from_c[run] = seconds(process.build .. "/bench/first_kernel", cubin, symbol)
  from_lua[run] = seconds(process.interpreter, script, source)
end
print(
  ("cudalab %.3f s, C %.3f s (target 0.5 s)"):format(statistics.median(from_lua), statistics.median(from_c))
)
