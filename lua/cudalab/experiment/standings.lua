--- The end of a sweep: its final, its profiles, and its result.

local Journal = require "cudalab.experiment.journal"
local contest = require "cudalab.experiment.contest"
local format = require "cudalab.report.format"
local importance = require "cudalab.analyze.importance"
local ranking = require "cudalab.analyze.ranking"
local tables = require "cudalab.runtime.tables"

local standings = {}

--- A final is held again where it shows that a row which stayed out might have won.
local MOST_FINALS = 3
local NOTABLE_DRIFT = 0.05

--- Ranks a sweep's rows.
---@param info cudalab.DeviceInfo
---@param figures table
---@return cudalab.Experiment
function standings.rank(info, figures)
  local sweep = contest.conclude("sweep", info, figures)
  sweep.parameters = importance.of(sweep.rows, sweep.best, format.parameter)
  return sweep
end

---@param trials cudalab.Trials
---@return cudalab.Entry[]
local function sound_entries(trials)
  return tables.map(trials.entries, function(entry)
    return entry.pace and entry
  end)
end

--- Whether each could be made ready to run.
---@param trials cudalab.Trials
---@param entries cudalab.Entry[]
---@return boolean
local function revive_all(trials, entries)
  local missing = tables.map(entries, function(entry)
    return not entry.work and entry.point or nil
  end)
  trials.ahead:look(trials.given.build, trials.space, missing)
  local all = true
  for _, entry in ipairs(entries) do
    all = trials:revive(entry) and all
  end
  trials.ahead:settle()
  return all
end

--- A row that fails here drops out, and the final starts over.
---@param trials cudalab.Trials
local function hold_finals(trials)
  local race, held, spent = trials.race, 0, 0
  for _, entry in ipairs(trials.entries) do
    spent = spent + entry.seconds
  end
  while held < MOST_FINALS do
    local finalists = trials.rig.device.can.time and race:finalists(sound_entries(trials)) or {}
    local field, is_news = tables.join({ trials.baseline }, finalists), false
    for _, entry in ipairs(field) do
      is_news = is_news or not entry.final
    end
    if not is_news then
      return
    elseif
      revive_all(trials, field)
      and not trials:guard(field[1], function()
        race:final(field, spent)
      end)
    then
      held = held + 1
    end
  end
end

--- The rows as they stand, without touching the device.
---@param trials cudalab.Trials
---@return table figures
local function figures_of(trials)
  local baseline = trials.baseline
  trials.race:settle(sound_entries(trials))
  if baseline then
    baseline.row.time = baseline.final
  end
  return {
    rows = tables.map(trials.entries, function(entry)
      return entry.row
    end),
    baseline = baseline and baseline.final and baseline.row,
    checked = trials.check ~= nil,
    cache = trials.rig.cache,
    notes = {},
  }
end

---@param rows cudalab.Row[]
---@return string?
local function drift_note(rows)
  local drifts = tables.map(rows, function(row)
    return row.drift and math.abs(row.drift - 1)
  end)
  table.sort(drifts)
  local is_notable = #drifts > 0 and drifts[#drifts - #drifts // 4] > NOTABLE_DRIFT -- and not one row's noise
  return is_notable
      and ("the GPU's speed drifted by up to %s. Ranks and speed-ups allow for that; times do not"):format(
        format.percent(drifts[#drifts])
      )
    or nil
end

---@param trials cudalab.Trials
---@param ceilings? cudalab.Roofs
---@return table figures
local function measure(trials, ceilings)
  trials.ahead:cancel()
  revive_all(trials, ceilings and sound_entries(trials) or { trials.race.leader })
  hold_finals(trials)
  trials.race:rest()
  trials.rig.timeout = nil -- counters slow a kernel down many times
  local figures, timed = figures_of(trials), tables.join({ trials.baseline }, sound_entries(trials))
  if #timed > 0 then
    figures.notes = contest.describe(trials.rig, timed, ceilings)
  end
  figures.notes[#figures.notes + 1] = drift_note(figures.rows)
  return figures
end

--- What a result follows from.
---@param trials cudalab.Trials
---@param about table
---@return string
local function seal_of(trials, about)
  local rows = tables.map(trials.entries, function(entry)
    local score = entry.pace and { trials.race:score(entry) }
    return { entry.key or "", entry.row.status, entry.position, entry.seconds, entry.declared, score }
  end)
  return (trials.prints:of { rows, about, trials.context, trials.given.profile or false })
end

--- The figures of a result that the journal has, as the rows of this process.
---@param trials cudalab.Trials
---@param record cudalab.ResultRecord
---@return table
local function recalled(trials, record)
  local figures = Journal.unpack(record.figures, record.figures)
  for index, row in ipairs(figures.rows) do
    row.params, row.reused = trials.entries[index].row.params, true
  end
  return figures
end

---@class cudalab.About
---@field search cudalab.SearchSummary
---@field shard? cudalab.Shard
---@field identity? string
---@field notes string[]

--- Measures what is left to measure, unless the journal has that too.
---@param trials cudalab.Trials
---@param about cudalab.About
---@param ceilings? cudalab.Roofs
---@return cudalab.Experiment
function standings.final(trials, about, ceilings)
  local journal, info = trials.journal, trials.rig.device.info
  local record = journal and journal:recall_result(seal_of(trials, about), #trials.entries)
  local figures = record and recalled(trials, record) or measure(trials, ceilings)
  if not record then
    figures.search, figures.shard, figures.device = about.search, about.shard, info
    figures.notes = tables.join(figures.notes, about.notes)
  end
  local positions = tables.map(trials.entries, function(entry)
    return entry.position
  end)
  if journal and not record then
    ranking.rank(figures.rows, figures.baseline) -- a merge keeps the speed-ups that each shard saw
    journal:add_result {
      seal = seal_of(trials, about),
      identity = about.identity,
      positions = positions,
      figures = figures,
    }
  end
  if journal and journal.problem then
    table.insert(
      figures.notes,
      ("the journal %s lacks the last rows: %s"):format(journal.path, journal.problem)
    )
  end
  return standings.rank(info, figures)
end

--- The rows of a sweep that has been stopped.
---@param trials cudalab.Trials
---@return cudalab.Experiment
function standings.partial(trials)
  local figures = figures_of(trials)
  figures.partial, figures.notes = true, { "the sweep was stopped, so its leaders were not measured again" }
  return standings.rank(trials.rig.device.info, figures)
end

return standings
