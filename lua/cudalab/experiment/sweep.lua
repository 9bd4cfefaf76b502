--- lab.sweep

local Ahead = require "cudalab.experiment.ahead"
local Check = require "cudalab.experiment.check"
local Progress = require "cudalab.experiment.progress"
local Race = require "cudalab.experiment.race"
local Recovery = require "cudalab.experiment.recovery"
local Rig = require "cudalab.measure.rig"
local Search = require "cudalab.experiment.search"
local Space = require "cudalab.experiment.space"
local Journal = require "cudalab.experiment.journal"
local Trials = require "cudalab.experiment.trials"
local contest = require "cudalab.experiment.contest"
local core = require "cudalab.core"
local devices = require "cudalab.runtime.devices"
local errors = require "cudalab.runtime.errors"
local host = require "cudalab.experiment.host"
local objective = require "cudalab.experiment.objective"
local options = require "cudalab.runtime.options"
local roofs = require "cudalab.measure.roofs"
local shard = require "cudalab.experiment.shard"
local standings = require "cudalab.experiment.standings"
local tables = require "cudalab.runtime.tables"
local time = require "cudalab.measure.time"
local work = require "cudalab.runtime.work"

local sweep = {}

local KEYS = tables.join(
  contest.KEYS,
  Search.KEYS,
  { "space", "where", "build", "objective", "journal", "shard", "timeout", "ahead" }
)

--- How many configurations compile ahead of the one that is measured.
local DEFAULT_AHEAD, MOST_AHEAD = 64, 256
--- Seconds for one run on a GPU. The simulator has its own way to tell an endless loop.
local DEFAULT_TIMEOUT = 60

---@param given table
local function check_options(given)
  if type(given.build) ~= "function" then
    errors.raise(
      "lab.sweep needs build, a function from a configuration to work; got %s",
      errors.show(given.build)
    )
  elseif options.amount(given.timeout, "timeout") == 0 then
    errors.raise "timeout is the seconds that one run may take, and must be above 0"
  elseif options.typed(given.journal, "journal", "string") and not given.journal:find "^[^\0]*[^\0/]$" then
    errors.raise("journal is the path of a file, got %s", errors.show(given.journal))
  elseif given.baseline ~= nil then
    work.check(given.baseline, "a sweep's baseline")
  end
  options.typed(given.profile, "profile", "boolean")
  time.check_options(given)
end

---@param given any
---@return cudalab.Shard?
local function read_shard(given)
  local part, problem = nil, nil
  if given == nil then
    part, problem = shard.of_process()
  elseif given ~= false then
    part, problem = shard.parse(given, "shard")
  end
  if problem then
    errors.raise("%s", problem)
  end
  return part and part.count > 1 and { index = part.index, count = part.count } or nil
end

---@param path? string from the working folder, like any file that a script writes
---@param part? cudalab.Shard
---@return cudalab.Journal?
local function open_journal(path, part)
  if path and path:sub(1, 1) ~= "/" then
    path = (core.real_path "." or ".") .. "/" .. path
  end
  return path and Journal.open(shard.journal_path(path, part))
end

--- Every shard runs the first configuration of the whole sweep that passes. So all have the same reference,
--- and its fingerprint tells whether they ran the same code.
---@param trials cudalab.Trials
---@param plan cudalab.SearchPlan
---@return string? identity nil without a journal
local function agree_with_other_shards(trials, plan)
  local search, entry = Search.new(trials.space, plan), nil
  local deadline = core.now() + (plan.budget.seconds or math.huge)
  for point in search.propose, search do
    entry = trials:examine(point)
    search:tell(point)
    if entry.row.status == "ok" or core.now() > deadline then
      break
    end
  end
  trials.rig:restore()
  local space, goal = trials.space, trials.given.objective or "time"
  local identity = { entry and entry.key or "", space.names, space.values, plan, goal }
  return trials.journal and (trials.prints:of(identity))
end

--- Tries configurations until the search or the budget ends.
---@param trials cudalab.Trials
---@param search cudalab.Search
---@param window integer
---@param part? cudalab.Shard
local function explore(trials, search, window, part)
  local points, positions, budget = {}, {}, search.plan.budget.seconds
  local facts = { done = 0, failed = 0, spent = 0, total = search.total, budget = budget, shard = part }
  repeat
    local fresh = {}
    for _ = 1, #points <= window // 2 and math.max(window - #points, 1) or 0 do
      local point, position = search:propose()
      if not point then
        break
      end
      fresh[#fresh + 1], points[#points + 1], positions[point] = point, point, position
    end
    if #points == 0 then
      break
    end
    trials.rig:restore()
    trials.ahead:look(trials.given.build, trials.space, window > 0 and fresh or {})
    local point = table.remove(points, 1)
    local entry, leader = trials:try(point, positions[point]), trials.race.leader
    search:tell(point, entry.pace and (trials.race:score(entry)))
    facts.done, facts.failed = facts.done + 1, facts.failed + (entry.pace and 0 or 1)
    facts.spent, facts.best = facts.spent + entry.seconds, leader and leader.row
    trials.progress:update(facts)
  until budget and facts.spent >= budget
end

--- Says how much of the journal was of use.
---@param trials cudalab.Trials
local function report_reuse(trials)
  local journal, names, reused, changed = trials.journal, {}, 0, 0
  for _, record in ipairs(journal and journal.rows or {}) do
    names[record.row.name] = record.run ~= trials.recovery.run or names[record.row.name]
  end
  for _, entry in ipairs(trials.entries) do
    reused = reused + (names[entry.row.name] and entry.row.reused and 1 or 0)
    changed = changed + (names[entry.row.name] and not entry.row.reused and 1 or 0)
  end
  if journal and reused + changed > 0 then
    local rest = ("; %d were run again: code, data, options or device may have changed"):format(changed)
    errors.notice(
      "%d of %d rows came from %s%s",
      reused,
      #trials.entries,
      journal.path,
      changed > 0 and rest or ""
    )
  end
end

---@param trials cudalab.Trials
---@param plan cudalab.SearchPlan
---@param part? cudalab.Shard
---@param ceilings? cudalab.Roofs
---@return cudalab.Experiment
local function conduct(trials, plan, part, ceilings)
  local given, space = trials.given, trials.space
  local summary = { strategy = plan.strategy, seed = plan.seed, points = space.size, allowed = plan.allowed }
  local about = { search = summary, shard = part, notes = {} }
  local window = math.min(options.whole(given.ahead or DEFAULT_AHEAD, "ahead", 0), MOST_AHEAD)
  if given.baseline then
    trials:add_baseline()
  end
  about.identity = part and agree_with_other_shards(trials, plan)
  local search = Search.new(space, plan, part)
  explore(trials, search, window, part)
  if #trials.entries == 0 and not part then
    errors.raise "where allows no configuration of the space, or too few to find one"
  end
  about.notes[1] = search.gave_up
      and "the search ended early, because where allows too few of the points to find more"
    or nil
  report_reuse(trials)
  return standings.final(trials, about, ceilings)
end

--- Keeps the rows so far, and shows them where the script is not to blame.
---@param trials cudalab.Trials
---@param failure any
local function keep_rows(trials, failure)
  local kind = core.failure_kind(failure)
  if trials.rig.overdue then
    host.abandoned = { host.abandoned or false, trials }
  end
  trials.progress:clear()
  local made, partial = pcall(standings.partial, trials)
  core.state.partial = made and partial or nil
  if
    made
    and #trials.entries > 0
    and (errors.is_interrupt(failure) or kind == "fault" or kind == "timeout")
  then
    errors.notice("the rows so far:\n%s", partial)
  end
end

---@param given table
---@return cudalab.Experiment
function sweep.run(given)
  given = options.check(given, "lab.sweep", KEYS)
  check_options(given)
  local space = Space.new(given.space, options.typed(given.where, "where", "function"))
  local plan, part, goal = Search.read_plan(space, given), read_shard(given.shard), objective.read(given)
  local device = given.baseline and work.device(given.baseline) or devices.current()
  local ceilings = given.profile and roofs.of(device) or nil
  if part and not given.journal then
    errors.notice(
      "warning: this is shard %d of %d, and without a journal its rows cannot be merged",
      part.index,
      part.count
    )
  end
  local rig <close> = Rig.open(device, given)
  rig.attends, rig.timeout = true, given.timeout or (device.can.time and DEFAULT_TIMEOUT or nil)
  local journal <close> = open_journal(given.journal, part)
  local check <close> = Check.new(rig, given)
  local ahead <close> = Ahead.open(device)
  local race <close> = Race.new(rig, given, goal)
  local progress <close> = Progress.open()
  local trials = Trials.new {
    given = given,
    space = space,
    rig = rig,
    check = check,
    ahead = ahead,
    race = race,
    journal = journal,
    recovery = Recovery.new(journal),
    progress = progress,
  }
  core.state.partial = nil
  local finished, outcome = pcall(conduct, trials, plan, part, ceilings)
  if not finished then
    keep_rows(trials, outcome)
    error(outcome, 0)
  end
  return outcome
end

return sweep
