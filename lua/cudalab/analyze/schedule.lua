--- Lays out in estimated time the calls and operations of a device that keeps none. The host's own code takes
--- no time here.

local estimate = require "cudalab.analyze.estimate"
local events = require "cudalab.analyze.events"

local schedule = {}

local ALLOCATION_SECONDS, WAIT_SECONDS = 100e-6, 2e-6

---@class cudalab.Scheduler
---@field info cudalab.DeviceInfo
---@field host number its clock
---@field free_at table<any, number> for each stream, engine and event
---@field finish number of the last operation
---@field rows table[]

---@param self cudalab.Scheduler
---@param row table
---@return table
local function add(self, row)
  row.order = #self.rows + 1
  self.rows[row.order] = row
  return row
end

--- A graph's operations follow their own streams, between two points of the stream that launched it.
---@param self cudalab.Scheduler
---@param call table
---@param stream any
---@param records cudalab.Record[]
local function place_operations(self, call, stream, records)
  local free_at, inner = self.free_at, {}
  local earliest = math.max(call.finish, free_at[stream] or 0)
  for _, record in ipairs(records) do
    local seconds, engine = estimate.operation(self.info, record)
    local start = math.max(earliest, free_at[engine] or 0, inner[record.stream] or 0)
    local finish = start + seconds
    local row =
      add(self, { kind = record.kind, start = start, finish = finish, lane = record.stream, call = call })
    if record.kind == "kernel" then
      row.name = record.figures.name
    elseif record.kind == "copy" then
      row.name, row.bytes = record.from .. " to " .. record.to, record.bytes
      call.finish = row.name:find "pageable" and call.name ~= "cuGraphLaunch" and finish or call.finish
    else
      row.kind, row.name, row.bytes = "memset", "memset", record.bytes
    end
    free_at[engine], inner[record.stream] = finish, finish
    free_at[stream], self.finish = math.max(free_at[stream] or 0, finish), math.max(self.finish, finish)
  end
end

---@param self cudalab.Scheduler
---@param name string
---@param stream any
---@param event any
---@return number finish
local function end_of_call(self, name, stream, event)
  local free_at = self.free_at
  if name == "cuEventRecord" then
    free_at[event] = math.max(free_at[stream] or 0, self.host)
  elseif name == "cuStreamWaitEvent" then
    free_at[stream] = math.max(free_at[stream] or 0, free_at[event] or 0)
  elseif name:find "synchronize" then
    return math.max(self.host, name:find "stream" and (free_at[stream] or 0) or self.finish) + WAIT_SECONDS
  elseif name:find "Alloc" or name:find "Free" then
    return math.max(self.host, name:find "Free" and self.finish or 0) + ALLOCATION_SECONDS
  end
  return self.host + estimate.ISSUE_SECONDS
end

--- The estimated time at which the host had done all that it really had by `moment`.
---@param moments number[] real, of each call
---@param clocks number[] estimated, after each call
---@param moment number
---@return number
local function translate(moments, clocks, moment)
  local low, high = 0, #moments
  while low < high do
    local middle = (low + high + 1) // 2
    if moments[middle] <= moment then
      low = middle
    else
      high = middle - 1
    end
  end
  return clocks[low] or 0
end

---@param rows table[]
---@param calls table
---@return table
local function as_columns(rows, calls)
  table.sort(rows, function(a, b)
    if a.start ~= b.start then
      return a.start < b.start
    end
    return (a.rank or a.order) < (b.rank or b.order)
  end)
  ---@type table<string, any>
  local columns = { count = #rows, dropped = calls.dropped, thread = calls.thread }
  for _, name in ipairs(events.COLUMNS) do
    columns[name] = {}
  end
  for index, row in ipairs(rows) do
    row.index = index
    for _, name in ipairs(events.COLUMNS) do
      columns[name][index] = row[name]
    end
    columns.call[index] = row.call and row.call.index or 0
  end
  return columns
end

---@param info cudalab.DeviceInfo
---@param calls table the columns of a call log, with ranges among them
---@param records cudalab.Record[]
---@return cudalab.Recording
function schedule.of(info, calls, records)
  local self = { info = info, host = 0, free_at = {}, finish = 0, rows = {} }
  local placed, moments, clocks = 0, {}, {}
  for index = 1, calls.count do
    if calls.kind[index] == "call" then
      local name, stream, last = calls.name[index], "stream " .. calls.lane[index], calls.call[index]
      local finish = end_of_call(self, name, stream, "event " .. (calls.bytes[index] or 0))
      local call =
        add(self, { kind = "call", name = name, start = self.host, finish = finish, lane = calls.thread })
      place_operations(self, call, stream, table.move(records, placed + 1, last, 1, {}))
      self.host, placed = call.finish, last
      moments[#moments + 1], clocks[#clocks + 1] = calls.start[index], self.host
    end
  end
  for index = 1, calls.count do
    if calls.kind[index] == "range" then
      add(self, {
        kind = "range",
        name = calls.name[index],
        start = translate(moments, clocks, calls.start[index]),
        finish = translate(moments, clocks, calls.finish[index]),
        lane = calls.lane[index],
        rank = -1 / (1 + calls.start[index]), -- ahead of its calls, and of the ranges inside it
      })
    end
  end
  local cost = { launch = estimate.ISSUE_SECONDS, graph_launch = estimate.ISSUE_SECONDS, per_launch = 0 }
  cost.pinned_bandwidth = estimate.LINK_BANDWIDTH.pinned
  return { columns = as_columns(self.rows, calls), returned = self.host, cost = cost }
end

--- How long a recording takes on each clock.
---@param recording cudalab.Recording
---@return { device: number, wall: number }
function schedule.spans(recording)
  local columns, first, last = recording.columns, math.huge, 0
  for index = 1, columns.count do
    if columns.call[index] > 0 then
      first, last = math.min(first, columns.start[index]), math.max(last, columns.finish[index])
    end
  end
  return { device = last - first, wall = math.max(last, recording.returned) }
end

return schedule
