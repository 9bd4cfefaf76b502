--- A sweep's entries to and from the records of its journal.

local Journal = require "cudalab.experiment.journal"
local core = require "cudalab.core"

local records = {}

---@param trials cudalab.Trials
---@param entry cudalab.Entry
---@param restart? integer
function records.write(trials, entry, restart)
  local row = entry.row
  entry.seconds = entry.seconds or core.now() - trials.since
  if trials.journal and entry.point then
    trials.journal:add_row {
      key = entry.key or "",
      row = {
        name = row.name,
        status = row.status,
        error = row.error,
        max_error = row.max_error,
        time = row.time,
      },
      pace = entry.pace,
      seconds = entry.seconds,
      point = entry.point,
      run = trials.recovery.run,
      restart = restart,
      reusable = entry.reusable or false,
      in_build = not entry.key or nil,
      timeout = row.status == "timeout" and trials.rig.timeout or nil,
    }
  end
end

--- The record that may stand for running the entry.
---@param trials cudalab.Trials with a journal
---@param entry cudalab.Entry
---@return cudalab.RowRecord?
function records.find(trials, entry)
  local record = trials.recovery.fatal[entry.point] or trials.journal.by_key[entry.key]
  local holds = record
    and (record.run == trials.recovery.run or (record.reusable and entry.reusable) or record.restart)
    and (not record.timeout or record.timeout == trials.rig.timeout)
  return holds and record or nil
end

---@param trials cudalab.Trials
---@param entry cudalab.Entry
---@param record cudalab.RowRecord
function records.adopt(trials, entry, record)
  local row, kept = entry.row, Journal.unpack(record.row, { device = trials.rig.device.info })
  row.status, row.error, row.max_error, row.time = kept.status, kept.error, kept.max_error, kept.time
  row.reused, entry.pace, entry.seconds = true, record.pace, record.seconds
  entry.work = row.status == "ok" and entry.work or nil
end

return records
