--- Small programs whose traces have known verdicts, and their recordings as fixtures.

local lab = require "cudalab"
local reference = require "spec.support.reference"

local programs = {}

local function times(count, action)
  return function()
    for _ = 1, count do
      action()
    end
  end
end

local function pipeline(memory, stream_count)
  return function(small)
    local chunk, rounds = small and 1 << 18 or 1 << 22, small and 16 or 2400
    local kernel = lab.kernel { file = "../../kernels/pipeline.cu", name = "refine" }
    local steps, streams = {}, {}
    for index = 1, 8 do
      local host, part = lab.array("float", chunk, { memory = memory }), lab.array("float", chunk)
      local refine = kernel:bind { threads = chunk, block = 256, args = { part, chunk, rounds } }
      streams[index] = streams[index - stream_count] or lab.stream()
      steps[index] = function()
        part:copy(host)
        refine()
        host:copy(part)
      end
    end
    return function()
      for index, step in ipairs(steps) do
        lab.on(streams[index], step)
      end
    end
  end
end

--- Kernels a little shorter than an untraced launch, so that they fill most of the time until it is traced.
local function nearly_busy()
  local source = "__global__ void spin() { for (long long end = clock64() + 3600; clock64() < end;) {} }"
  return times(200, lab.kernel({ source = source }):bind { grid = 1, block = 1 })
end

local function waiting()
  local launch = reference.tiny_add()
  return times(20, function()
    launch()
    lab.sync()
  end)
end

local function allocating()
  local launch = reference.tiny_add()
  return times(10, function()
    local _ <close> = lab.array("float", 1 << 22)
    launch()
  end)
end

local function thinking()
  local launch = reference.tiny_add()
  return function()
    launch()
    for _ = 1, 2e6 do
    end
    launch()
  end
end

local function launches()
  return times(200, reference.tiny_add())
end

--- `first` is the finding that must rank first; `without` must not appear. The simulator gives the host's own
--- code no time, and has no tracing to pay for, so it does not run those marked `gpu`.
-- stylua: ignore
programs.cases = {
  { name = "launches", verdict = "overhead-bound", first = "launch_overhead",
    without = { "needless_sync", "host_time" }, build = launches },
  { name = "graph", verdict = "kernel-bound", without = { "launch_overhead", "host_time" },
    build = function() return lab.graph(launches()) end },
  { name = "one_kernel", verdict = "kernel-bound", first = "profile_next", build = reference.saxpy },
  { name = "serial", verdict = "transfer-bound", first = "no_overlap", without = { "pageable_copy" },
    build = pipeline("pinned", 1) },
  { name = "pageable", verdict = "transfer-bound", first = "pageable_copy", build = pipeline("pageable", 8) },
  { name = "streams", without = { "no_overlap", "pageable_copy", "launch_overhead" },
    build = pipeline("pinned", 8) },
  { name = "waiting", verdict = "overhead-bound", first = "needless_sync", build = waiting },
  { name = "allocating", verdict = "overhead-bound", first = "allocation_in_loop", build = allocating },
  { name = "thinking", verdict = "overhead-bound", first = "host_time", gpu = true, build = thinking },
  { name = "nearly_busy", verdict = "kernel-bound", gpu = true, build = nearly_busy },
}

--- What is wrong with a trace of this case, or nil.
function programs.mismatch(case, trace)
  local found, ids = {}, {}
  for index, finding in ipairs(trace.findings) do
    found[finding.id], ids[index] = true, finding.id
  end
  local agrees = (case.verdict or trace.verdict) == trace.verdict and (case.first or ids[1]) == ids[1]
  for _, id in ipairs(case.without or {}) do
    agrees = agrees and not found[id]
  end
  return not agrees and ("%s: %s, with {%s}"):format(case.name, trace.verdict, table.concat(ids, ", ")) or nil
end

local COSTS = { "launch", "graph_launch", "per_launch", "pinned_bandwidth" }

--- A line of figures, then one for each event: kind, start and finish in ns, lane, call, bytes and name.
function programs.spell(recording)
  local columns, head = recording.columns, { ("%.9f"):format(recording.returned), recording.columns.thread }
  for _, name in ipairs(COSTS) do
    head[#head + 1] = recording.cost[name] and ("%.4g"):format(recording.cost[name])
  end
  local lines = { table.concat(head, " ") }
  for i = 1, columns.count do
    lines[i + 1] = ("%s %.0f %.0f %d %d %d %s"):format(
      columns.kind[i],
      1e9 * columns.start[i],
      1e9 * columns.finish[i],
      columns.lane[i],
      columns.call[i],
      columns.bytes[i] or 0,
      columns.name[i]
    )
  end
  return table.concat(lines, "\n") .. "\n"
end

--- The recording of this name in spec/fixtures/traces_h100.txt.
function programs.recorded(name)
  local file <close> = assert(io.open "spec/fixtures/traces_h100.txt")
  local next_line = file:read("a"):match("== " .. name .. "\n([^=]*)"):gmatch "[^\n]+"
  local next_word = next_line():gmatch "%S+"
  local columns = {
    count = 0,
    dropped = 0,
    kind = {},
    name = {},
    start = {},
    finish = {},
    lane = {},
    call = {},
    bytes = {},
  }
  local recording = { columns = columns, returned = tonumber(next_word()), cost = {} }
  columns.thread = tonumber(next_word())
  for _, cost in ipairs(COSTS) do
    recording.cost[cost] = tonumber(next_word() or "")
  end
  for line in next_line do
    local i, kind, start, finish, lane, call, bytes, label =
      columns.count + 1, line:match "(%a+) (%d+) (%d+) (%d+) (%d+) (%d+) (.*)"
    columns.count, columns.kind[i], columns.name[i] = i, kind, label
    columns.start[i], columns.finish[i] = start / 1e9, finish / 1e9
    columns.lane[i], columns.call[i], columns.bytes[i] =
      tonumber(lane), tonumber(call), bytes ~= "0" and tonumber(bytes) or nil
  end
  return recording
end

return programs
