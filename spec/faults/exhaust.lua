-- `make faults`: every call of every scenario fails in its turn. It also names each call of an imported or
-- allocating function in the source that no scenario reached.

local injection = require "spec.faults.injection"
local process = require "spec.support.process"

local function output_of(command, stdin)
  local result = process.run(command, { stdin = stdin })
  return result.status == 0 and result.stdout or error(result.stderr)
end

--- The source lines of these offsets in the module, as a set.
local function lines_of(offsets)
  local lines = {}
  local places = output_of({ "addr2line", "-e", injection.module }, table.concat(offsets, "\n") .. "\n")
  for line in places:gmatch "/(src/[^\n]-:%d+)" do
    lines[line] = true
  end
  return lines
end

local function count(set)
  local total = 0
  for _ in pairs(set) do
    total = total + 1
  end
  return total
end

local found = injection.start { "exhaustive", table.unpack(arg) }()
local offsets = { calls = {}, memory = {} }
for offset, family in pairs(found.sites) do
  table.insert(offsets[family], ("%x"):format(offset))
end
local failed = { calls = lines_of(offsets.calls), memory = lines_of(offsets.memory) }

--- The last two are always given their room.
local NEVER_FAIL = { free = true, munmap = true, dlsym = true, realpath = true, getcwd = true }
local listing = output_of { "objdump", "-d", injection.module }
local allocations = {}
for offset, name in listing:gmatch "(%x+):[^\n]*<__wrap_([%w_]+)>\n" do
  allocations[#allocations + 1] = not NEVER_FAIL[name] and offset or nil
end
local spared = {}
for line in pairs(lines_of(allocations)) do
  spared[#spared + 1] = not failed.memory[line] and line or nil
end
local calls = output_of { "grep", "-rnE", [[\b(cu|cupti|nvrtc|nvml|cublas)\.[A-Za-z_0-9]+\(]], "src" }
for path, number in calls:gmatch "(src/%S-):(%d+):" do
  local line = path .. ":" .. number
  -- A macro's arguments count as its first line.
  local is_failed = failed.calls[line] or failed.calls[path .. ":" .. number - 1]
  spared[#spared + 1] = not is_failed and line or nil
end
table.sort(spared)

for _, problem in ipairs(found.problems) do
  print(problem)
end
for _, family in ipairs { "calls", "lasting", "memory", "lua" } do
  print(("%-8s %6d failures"):format(family, found.injected[family] or 0))
end
print(
  ("%d imported functions, called on %d lines; allocations on %d lines"):format(
    count(found.functions),
    count(failed.calls),
    count(failed.memory)
  )
)
print("never failed: " .. table.concat(spared, " "))
os.exit(#found.problems == 0)
