-- Mixed instruments for five minutes, or for the seconds given. What cudalab holds is counted at its own
-- calls to the allocator and the driver, and must not grow; the process's totals include what CUPTI keeps.
local shim = require "spec.faults.shimmed"(os.getenv "CUDALAB_BUILD" .. "/spec/faults/shimmed.so")
local core = require "cudalab.core"
local lab = require "cudalab"

local SECONDS = tonumber(arg[1]) or 300
local VARIANTS = 4
--- Lua's tables and strings are resized in steps, so its heap is never quite the same twice.
local LUA_SLACK_KB = 64

-- stylua: ignore
local HANDLES = {
  cuMemAlloc = "cuMemFree", cuMemHostAlloc = "cuMemFreeHost", cuModuleLoadData = "cuModuleUnload",
  cuStreamCreate = "cuStreamDestroy", cuEventCreate = "cuEventDestroy", cuStreamEndCapture = "cuGraphDestroy",
  cuGraphInstantiateWithFlags = "cuGraphExecDestroy", cuTexObjectCreate = "cuTexObjectDestroy",
}

lab.messages(false)

local function round(number)
  local n = 1024
  local input, output = lab.array("float", n * n):random(), lab.array("float", n * n)
  local pinned, stream = lab.array("float", n * n, { memory = "pinned" }), lab.stream()
  local function transpose(pad)
    local kernel =
      lab.kernel { file = "../../kernels/transpose.cu", name = "transpose", defines = { PAD = pad } }
    return kernel:bind { grid = { n / 32, n / 32 }, block = { 32, 8 }, args = { input, output, n } }
  end
  local launch = transpose(number % VARIANTS)
  local function pipeline()
    launch()
    stream:wait(lab.stream():record())
    pinned:copy(input, stream)
  end
  local quick = { max_time = 0.05 }
  local variants = { { "a", launch }, { "b", transpose(1) } }
  local results = {
    lab.time(launch, quick),
    lab.time(lab.graph(launch), quick),
    lab.trace(pipeline),
    lab.profile(launch),
    lab.roofline(launch),
    lab.hotspots(launch),
    lab.compare { variants = variants, check = { output }, max_time = 0.05 },
    lab.sweep {
      space = { pad = { 0, 1, 2 } },
      build = function(p)
        return transpose(p.pad)
      end,
      check = { output },
    },
  }
  for _, result in ipairs(results) do
    assert(#tostring(result) > 0 and result.ok ~= false)
  end
  assert(lab.texture(input) and not pcall(lab.time, error))
end

local function first_number(file, pattern)
  local _ <close> = file
  return file and tonumber(file:read("a"):match(pattern)) or 0
end

local function usage(rounds, start)
  for _ = 1, 4 do
    collectgarbage()
  end
  local blocks, bytes, calls = shim.usage()
  local now = { blocks = blocks, bytes = bytes, handles = 0, lua = collectgarbage "count" }
  for acquire, release in pairs(HANDLES) do
    now.handles = now.handles + assert(calls[acquire], acquire) - calls[release]
  end
  local resident = first_number(io.open "/proc/self/status", "VmRSS:%s*(%d+)") / 1024
  local used =
    first_number(io.popen "nvidia-smi --query-gpu=memory.used --format=csv,noheader 2>&1", "^(%d+)")
  local row = "%7.0f %6d %8d %7.0f %8d %7d %7d %11.1f %10d"
  local seconds = core.now() - start
  print(
    row:format(seconds, rounds, calls.cuptiSubscribe, now.lua, blocks, bytes, now.handles, resident, used)
  )
  return now
end

print "seconds rounds attaches  Lua KB C blocks C bytes handles process MiB device MiB"
local start, rounds, first, last = core.now(), 0, nil, nil
for tenth = 1, 10 do
  repeat
    rounds = rounds + 1
    round(rounds)
  until rounds % VARIANTS == 0 and core.now() - start > SECONDS * tenth / 10
  last = usage(rounds, start)
  first = first or last
  if core.now() - start > SECONDS and last ~= first then
    break
  end
end
assert(last.blocks <= first.blocks and last.bytes <= first.bytes, "the C heap has grown")
assert(last.handles <= first.handles, "device memory or handles have grown")
assert(last.lua <= first.lua + LUA_SLACK_KB, "the Lua heap has grown")
print "no growth of cudalab's own"
