--- Starts spec/faults/run.lua, and reads what it prints.

local process = require "spec.support.process"
local stand_in = require "spec.faults.stand_in"

local injection = {}

--- The module behind the shim, under the sanitizers.
injection.module = process.build .. "/asan/spec/faults/shimmed.so"

--- `words` are run.lua's. With "real" it runs on the GPU, and so without the sanitizers.
---@param words string[]
---@return { problems: string[], injected: table, functions: table, sites: table, log: string }
function injection.run(words)
  local scratch <close> = process.temp_dir()
  local real = words[1] == "real"
  local env = real and {} or stand_in.env { STAND_IN_STRICT = false }
  env.TMPDIR, env.ASAN_OPTIONS = scratch.path, "quarantine_size_mb=16:malloc_context_size=8"
  -- NVRTC sets thread-local values that outlive their thread.
  local suppressions = scratch:write("suppressions", "leak:pthread_setspecific\n")
  env.LSAN_OPTIONS = "print_suppressions=0:suppressions=" .. suppressions
  local interpreter = real and process.interpreter or process.build .. "/asan/bin/cudalab"
  local module = real and process.build .. "/spec/faults/shimmed.so" or injection.module
  local result = process.run(
    { interpreter, "spec/faults/run.lua", module, table.unpack(words) },
    { env = env, timeout = 3600 }
  )
  local found = { problems = {}, injected = {}, functions = {}, sites = {}, log = result.stdout }
  for kind, rest in result.stdout:gmatch "(%a+): ([^\n]*)" do
    local first, second = rest:match "(%S+) (%S+)"
    if kind == "problem" then
      table.insert(found.problems, rest)
    elseif kind == "injected" then
      found.injected[second] = (found.injected[second] or 0) + tonumber(first)
    elseif kind == "function" then
      found.functions[first] = tonumber(second)
    elseif kind == "site" then
      found.sites[tonumber(second)] = first
    end
  end
  if result.status ~= 0 or result.stderr ~= "" then
    table.insert(found.problems, ("status %d: %s"):format(result.status, result.stderr))
  end
  return found
end

return injection
