--- Checks a variant's outputs after one run from the saved inputs, in a way that can fail.

local Snapshot = require "cudalab.measure.snapshot"
local allclose = require "cudalab.runtime.allclose"
local array = require "cudalab.runtime.array"
local core = require "cudalab.core"
local errors = require "cudalab.runtime.errors"
local options = require "cudalab.runtime.options"
local tables = require "cudalab.runtime.tables"

--- One output, and what it must hold.
---@class cudalab.Target
---@field output cudalab.Array
---@field expected? cudalab.Array nil until the reference has run
---@field tolerance? cudalab.Tolerance set along with `expected`
---@field poison? integer bits to fill it with before each run, because it holds the answer already
---@field probes integer how many more works may show that it can be cleared

---@class cudalab.Check
---@field rig cudalab.Rig
---@field given cudalab.Tolerance
---@field test? function
---@field targets cudalab.Target[]
---@field owned cudalab.Array[]
local Check = {}
Check.__index = Check

Check.KEYS = { "check", "rtol", "atol" }

local STALE_SHARE, MOST_PROBES, EXACT = 0.1, 3, { rtol = 0, atol = 0 }
local LARGEST = { half = 65504, bfloat16 = 3e38, float = 3e38, double = 1e308 }
local INTEGER_POISONS = { 0x5555555555555555, 0x2A2A2A2A2A2A2A2A }

--- Listed outputs first, then those with expected values, oldest first.
---@param check any
---@return cudalab.Array[]
local function outputs_in(check)
  local listed, keyed = {}, {}
  for _, key in ipairs(tables.sorted_keys(check)) do
    if math.type(key) == "integer" then
      listed[#listed + 1] = array.check(check[key], "each output in check")
    else
      keyed[#keyed + 1] = array.check(key, "a key of check")
    end
  end
  table.sort(keyed, function(a, b)
    return a.serial < b.serial
  end)
  return tables.join(listed, keyed)
end

--- A private copy, which no work can change.
---@param self cudalab.Check
---@param output cudalab.Array
---@param values any
---@return cudalab.Array
local function keep_copy(self, output, values)
  local beside, made = allclose.as_array(output, values)
  local copy = made or Snapshot.copy_of(self.rig.device, beside)
  table.insert(self.owned, copy)
  return copy
end

---@param self cudalab.Check
---@param target cudalab.Target
---@param values any
local function expect(self, target, values)
  target.expected = keep_copy(self, target.output, values)
  target.tolerance = target.tolerance or allclose.tolerance(target.output, target.expected, self.given)
end

---@param a cudalab.Array
---@param b any
---@return boolean
local function overlap(a, b)
  if core.kind(b) ~= "array" then
    return false
  end
  local start, bytes = core.extent(a)
  local other_start, other_bytes = core.extent(b)
  return start < other_start + other_bytes and other_start < start + bytes
end

--- Nil where nothing is to be checked. Close it in a `<close>` variable.
---@param rig cudalab.Rig
---@param given table the experiment's options
---@param default_outputs? cudalab.Array[] the baseline's own
---@return cudalab.Check?
function Check.new(rig, given, default_outputs)
  local tolerance = { rtol = options.amount(given.rtol, "rtol"), atol = options.amount(given.atol, "atol") }
  local check = given.check or default_outputs
  local self = setmetatable({ rig = rig, given = tolerance, targets = {}, owned = {} }, Check)
  if not check then
    return nil
  elseif type(check) == "function" then
    self.test = check
    return self
  elseif type(check) ~= "table" or next(check) == nil then
    errors.raise(
      "check is { output }, { [output] = expected } or a function, got %s",
      type(check) == "table" and "an empty table" or errors.show(check)
    )
  end
  for index, output in ipairs(outputs_in(check)) do
    self.targets[index] = { output = output, probes = MOST_PROBES }
    if #output == 0 then
      errors.raise "an output in check is empty, so the check could not fail"
    elseif overlap(output, check[output]) then
      errors.raise "an output in check is its own expected array, so the check could not fail"
    elseif check[output] ~= nil then
      expect(self, self.targets[index], check[output])
    end
  end
  return self
end

function Check:__close()
  for _, copy in ipairs(self.owned) do
    copy:free()
  end
end

--- Whether some output must still learn from a reference run what it should hold.
---@return boolean
function Check:needs_reference()
  for _, target in ipairs(self.targets) do
    if not target.expected then
      return true
    end
  end
  return false
end

---@param target cudalab.Target
---@param output cudalab.Array
---@return string? difference
---@return number max_error
---@return integer mismatches
local function difference(target, output)
  local expected = target.expected --[[@as cudalab.Array]]
  local beside, temporary = expected, nil
  if #expected == #output then
    beside, temporary = allclose.as_array(output, expected)
  end
  local _ <close> = temporary
  return allclose.difference(output, beside, target.tolerance)
end

--- Fills the output with a finite value that is far from all that is expected.
---@param target cudalab.Target
---@param output cudalab.Array
---@return integer bits
local function poison(target, output)
  local candidates = INTEGER_POISONS
  if LARGEST[output.type] then
    local largest = core.compare(target.expected, target.expected, 0, 0).largest_expected
    local far =
      math.min(4 * (largest * (1 + target.tolerance.rtol) + target.tolerance.atol) + 1, LARGEST[output.type])
    candidates = { core.to_bits(output.type, -far), (core.to_bits(output.type, far)) }
  end
  for _, bits in ipairs(candidates) do
    core.fill(output, bits)
    if difference(target, output) then
      return bits
    end
  end
  error(errors.raise "rtol and atol are so wide that the check could not fail")
end

---@param self cudalab.Check
---@param outputs? cudalab.Array[]
---@return cudalab.Array[]
local function outputs_of(self, outputs)
  if outputs and not self.test and #outputs ~= #self.targets then
    errors.raise("a variant has %d outputs, but %d are checked", #outputs, #self.targets)
  end
  return tables.map(self.targets, function(target, index)
    local output = array.check(outputs and outputs[index] or target.output, "each of a variant's outputs")
    if #output ~= #target.output then
      errors.raise("a variant's output has %d elements, but %d are expected", #output, #target.output)
    end
    core.check_same_device(output, self.rig.stream)
    return output
  end)
end

--- Calls the user's function. An error in it is a failure, so that it may assert.
---@param self cudalab.Check
---@param label any
---@return string? failure
local function run_test(self, label)
  local called, passed, message = pcall(self.test, label)
  if not called then
    local is_no_verdict = core.failure_kind(passed) == "fault"
      or errors.is_interrupt(passed)
      or passed == core.refused_yield
    return is_no_verdict and error(passed, 0) or tostring(passed)
  end
  return not passed and tostring(message or ("the check returned %s"):format(passed)) or nil
end

--- Runs the work with the output filled first.
---@param self cudalab.Check
---@param work cudalab.Work
---@param output cudalab.Array
---@param bits integer
local function run_over(self, work, output, bits)
  self.rig:survey(work, {
    outputs = { output },
    before = function()
      core.fill(output, bits)
    end,
  })
end

--- The reference left the output as it was. Over poison it must write each element as before, or leave it
--- alone. If it does neither, the output is an input too, and says nothing of the work.
---@param self cudalab.Check
---@param work cudalab.Work
---@param target cudalab.Target
---@param output cudalab.Array
local function learn_over_poison(self, work, target, output)
  self.rig:touch(output)
  local bits = poison(target, output)
  local value = output[1]
  run_over(self, work, output, bits)
  local _, _, unexpected = difference(target, output)
  local poisons <close> = allclose.as_array(output, value)
  local written = core.compare(output, poisons, 0, 0).mismatches
  if written == 0 or unexpected + written > #output then
    errors.raise(
      "the baseline does not change an output in check, so the check could not fail; %s",
      "is it the wrong array, or do these inputs leave it as it is?"
    )
  end
  target.poison = bits
  expect(self, target, output)
end

--- Where much of an output holds the answer from some earlier run, a variant could skip that part. If the
--- work gets the same answer from zeros, as in a new array, every variant starts from those.
---@param self cudalab.Check
---@param work cudalab.Work
---@param target cudalab.Target
---@param output cudalab.Array
---@param learnt boolean the work is the reference
local function guard_against_stale(self, work, target, output, learnt)
  self.rig:reset()
  local _, _, unexpected = difference(target, output)
  target.probes = learnt and 0 or target.probes - 1
  if unexpected == 0 and learnt then
    learn_over_poison(self, work, target, output)
  elseif unexpected == 0 or unexpected > (1 - STALE_SHARE) * #output or allclose.test(output, 0, EXACT) then
    target.probes = 0
  else
    run_over(self, work, output, 0)
    if not difference(target, output) then
      target.poison, target.probes = 0, 0
    end
  end
end

--- The first work is the reference for outputs that have no expected values.
---@param self cudalab.Check
---@param work cudalab.Work
---@param outputs cudalab.Array[]
local function learn(self, work, outputs)
  local learnt = {}
  if self:needs_reference() then
    self.rig:survey(work, { outputs = outputs })
  end
  for index, target in ipairs(self.targets) do
    learnt[index] = not target.expected
    if learnt[index] then
      expect(self, target, outputs[index])
    end
  end
  for index, target in ipairs(self.targets) do
    if target.probes > 0 then
      guard_against_stale(self, work, target, outputs[index], learnt[index])
    end
  end
end

---@class cudalab.Outcome
---@field subject cudalab.Subject
---@field failure? string
---@field max_error? number

--- Runs the work from the saved inputs and checks it. The first work to be given is the reference.
---@param work cudalab.Work
---@param own_outputs? cudalab.Array[]
---@param label any what a check function is called with
---@return cudalab.Outcome
function Check:run(work, own_outputs, label)
  local outputs, poisoned = outputs_of(self, own_outputs), {}
  learn(self, work, outputs)
  local subject = self.rig:survey(work, {
    outputs = outputs,
    before = function()
      if self.test and not run_test(self, label) then
        errors.raise "the check passes before the work has run, so it could not fail; clear the output first"
      end
      for index, target in ipairs(self.targets) do
        if target.poison then
          core.fill(outputs[index], target.poison)
        elseif not difference(target, outputs[index]) then
          poisoned[index] = poison(target, outputs[index])
        end
      end
    end,
  })
  local outcome = { subject = subject, failure = self.test and run_test(self, label) }
  for index, target in ipairs(self.targets) do
    local found, max_error = difference(target, outputs[index])
    outcome.max_error = math.max(outcome.max_error or 0, max_error)
    if found and not outcome.failure then
      outcome.failure = (#self.targets > 1 and ("output %d: "):format(index) or "")
        .. found
        .. (
          (poisoned[index] or target.poison)
            and "; the output was overwritten first, as it held expected values"
          or ""
        )
    end
  end
  return outcome
end

return Check
