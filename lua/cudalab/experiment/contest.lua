--- A contest: check each entrant, time the sound ones together, profile, and rank. A sweep uses its parts.

local Check = require "cudalab.experiment.check"
local Rig = require "cudalab.measure.rig"
local Snapshot = require "cudalab.measure.snapshot"
local array = require "cudalab.runtime.array"
local core = require "cudalab.core"
local errors = require "cudalab.runtime.errors"
local options = require "cudalab.runtime.options"
local profile = require "cudalab.measure.profile"
local ranking = require "cudalab.analyze.ranking"
local result = require "cudalab.report.result"
local roofline = require "cudalab.measure.roofline"
local roofs = require "cudalab.measure.roofs"
local tables = require "cudalab.runtime.tables"
local time = require "cudalab.measure.time"
local timing = require "cudalab.analyze.timing"

local contest = {}

contest.KEYS = tables.join(time.KEYS, Check.KEYS, { "baseline", "profile", "precision" })

---@class cudalab.Entrant
---@field row cudalab.Row
---@field build fun(): cudalab.Work
---@field outputs? cudalab.Array[]
---@field declared cudalab.Declared
---@field is_baseline? boolean
---@field subject? cudalab.Subject once it has passed

--- The failures that belong to one entrant. Any other is a mistake in the script.
contest.STATUSES = {
  compile_error = "compile_error",
  launch_error = "launch_error",
  no_memory = "launch_error",
  fault = "fault",
  timeout = "timeout",
}

--- Raises an error unless the baseline's row is `ok`.
---@param row cudalab.Row
function contest.insist_on(row)
  if row.status ~= "ok" then
    local how = row.status == "wrong" and "fails its check" or "does not run"
    errors.raise("the baseline, %s, %s: %s", row.name, how, row.error)
  end
end

---@param rig cudalab.Rig
---@param check? cudalab.Check
---@param entrant cudalab.Entrant
local function audition(rig, check, entrant)
  local row = entrant.row
  local ran, outcome = pcall(function()
    rig:restore() -- building may read the inputs
    local work = entrant.build()
    return check and check:run(work, entrant.outputs, row.params or row.name)
      or { subject = rig:survey(work) }
  end)
  if ran then
    row.status, row.error, row.max_error =
      outcome.failure and "wrong" or "ok", outcome.failure, outcome.max_error
    entrant.subject = not outcome.failure and outcome.subject or nil
  else
    local kind = core.failure_kind(outcome)
    row.status, row.error = contest.STATUSES[kind] or error(outcome, 0), errors.without_place(outcome)
    if not pcall(core.sync, rig.device.session) then
      errors.raise_as("fault", "%s: %s", row.name, row.error)
    end
  end
  if entrant.is_baseline then
    contest.insist_on(row)
  end
end

--- Whether the subjects have an array that they only read, and all their arrays hold nothing but zeros.
---@param rig cudalab.Rig
---@param subjects cudalab.Subject[]
---@return boolean
local function all_inputs_zero(rig, subjects)
  rig:reset()
  local inputs = {}
  for _, subject in ipairs(subjects) do
    for root in pairs(subject.uses) do
      if core.is_alive(root) then
        inputs[root] = inputs[root] or not subject.changes[root]
      end
    end
  end
  local has_input = false
  for root, is_input in pairs(inputs) do
    local zero <close> =
      array.on(rig.device, "uint8_t", 1, root.memory == "device" and "device" or "pageable")
    if core.compare(Snapshot.bits_of(root), zero, 0, 0).mismatches > 0 then
      return false
    end
    has_input = has_input or is_input
  end
  return has_input
end

--- Adds rates to the times of the entrants, and with `ceilings` profiles them all in the same passes.
---@param rig cudalab.Rig
---@param timed { row: cudalab.Row, declared: cudalab.Declared, subject?: cudalab.Subject }[]
---@param ceilings? cudalab.Roofs it needs every subject
---@return string[] notes
function contest.describe(rig, timed, ceilings)
  local subjects = tables.map(timed, function(entrant)
    return entrant.subject
  end)
  local notes = {
    all_inputs_zero(rig, subjects)
        and "the inputs are all zero, which hides wrong results and flatters times; use :random()"
      or nil,
  }
  local profiles, said = ceilings and profile.measure(rig, subjects, {}), {}
  for index, entrant in ipairs(timed) do
    local row = entrant.row
    timing.add_rates(row.time, entrant.declared)
    if ceilings and profiles then
      row.profile = profiles[index]
      row.roofline = roofline.from(ceilings, row.profile, row.time, entrant.declared)
    end
    -- A loser's few samples may well vary.
    local is_telling = not row.screened or row.time.disturbed or row.roofline
    for _, note in ipairs(is_telling and (row.roofline or row.time).notes or {}) do
      notes[#notes + 1] = not said[note] and note or nil
      said[note] = true
    end
  end
  return notes
end

--- Ranks the rows, and makes the result.
---@param kind "compare"|"sweep"
---@param info cudalab.DeviceInfo
---@param figures table with `rows`, `baseline`, `checked`, `cache` and `notes`
---@return cudalab.Experiment
function contest.conclude(kind, info, figures)
  figures.ok = true
  for _, row in ipairs(figures.rows) do
    figures.ok = figures.ok and row.status == "ok"
  end
  figures.best, figures.ties = ranking.rank(figures.rows, figures.baseline)
  local timed = (figures.best or figures.baseline or {}).time or {}
  figures.method, figures.clock = timed.method, timed.clock
  if figures.best and not figures.checked then
    table.insert(figures.notes, "the winner is unchecked; add check = { output }")
  end
  return result.new(kind, info, figures)
end

---@param device cudalab.Device
---@param entrants cudalab.Entrant[] the baseline first
---@param given table
---@return cudalab.Experiment
function contest.run(device, entrants, given)
  time.check_options(given)
  local ceilings = options.typed(given.profile, "profile", "boolean") and roofs.of(device) or nil
  local rig <close> = Rig.open(device, given)
  local check <close> = Check.new(rig, given, entrants[1].outputs)
  local rows, sound, subjects = {}, {}, {}
  for index, entrant in ipairs(entrants) do
    audition(rig, check, entrant)
    rows[index], sound[#sound + 1], subjects[#subjects + 1] =
      entrant.row, entrant.subject and entrant, entrant.subject
  end
  for index, figures in ipairs(time.measure(rig, subjects, given)) do
    sound[index].row.time = figures
  end
  local notes = contest.describe(rig, sound, ceilings)
  local figures =
    { rows = rows, baseline = rows[1], checked = check ~= nil, cache = rig.cache, notes = notes }
  return contest.conclude("compare", device.info, figures)
end

return contest
