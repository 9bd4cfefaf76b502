--- `cudalab compare`: holds a file of kernels against a program's launches.

local command = require "cudalab.cli.command"
local core = require "cudalab.core"
local cuda_file = require "cudalab.cli.cuda_file"
local errors = require "cudalab.base.errors"
local index = require "cudalab.capture.index"
local json = require "cudalab.base.json"
local lab = require "cudalab"
local pairing = require "cudalab.experiment.pairing"
local paths = require "cudalab.base.paths"
local racing = require "cudalab.experiment.racing"
local shape = require "cudalab.runtime.shape"
local sweeps = require "cudalab.experiment.host"
local tables = require "cudalab.base.tables"
local texts = require "cudalab.base.text"

local DEFAULT_TIMEOUT = 60

---@param word string
---@return number[]?
---@return string?
local function sizes(word)
  local list = {}
  for size in (word .. ","):gmatch "([^,x]*)[,x]" do
    list[#list + 1] = size:find "^0*[1-9]%d*$" and math.tointeger(tonumber(size)) or false
  end
  if tables.set(list)[false] or #list > 3 then
    return nil, ("a size is written as 256 or 32,8; got '%s'"):format(word)
  end
  return list
end

--- The converter for an option that takes a finite number.
---@param flag string
---@param what string
---@param fits fun(value: number): any
---@return fun(word: string): number?, string?
local function number(flag, what, fits)
  return function(word)
    local value = tonumber(word)
    if value and value >= 0 and value < math.huge and fits(value) then
      return value
    end
    return nil, ("%s takes %s; got '%s'"):format(flag, what, word)
  end
end

local bytes = number("--shared", "a whole number of bytes", math.tointeger)
local rtol = number("--rtol", "a number from 0 up to 1", function(value)
  return value < 1
end)
local atol = number("--atol", "a number of at least 0", math.type)
local seconds = number("--timeout", "a number of seconds above 0", function(value)
  return value > 0
end)

local parser = command.parser(
  "compare",
  "Race each kernel of a file against a program's launch of the same name, on its data.",
  "The program's arguments follow --. The exit status is 0 if every kernel is right,\n"
    .. "1 if any is not or cannot be checked, and 2 if there is nothing to hold them against."
)
parser:argument("reference", "A source with a main, or a capture.")
parser:argument("file", "The kernels to judge: a .cu, .ptx or .cubin file.")
parser:option("-k --kernels", "Only the kernels with this in their name."):argname "<text>"
cuda_file.add_compile_options(parser)
cuda_file.add_link_option(parser)
parser:option("--grid", "In place of the program's grid: 128 or 16,8."):argname("<size>"):convert(sizes)
parser:option("--block", "In place of the program's block."):argname("<size>"):convert(sizes)
parser:option("--shared", "In place of its dynamic shared memory."):argname("<bytes>"):convert(bytes)
parser:option("--rtol", "The relative tolerance."):argname("<number>"):convert(rtol)
parser:option("--atol", "The absolute tolerance."):argname("<number>"):convert(atol)
parser:option("--timeout", "The most for one run (default: 60)."):argname("<seconds>"):convert(seconds)
parser:flag("--keep-inputs", "Do not vary the inputs that the program fills with one value.")
parser:flag("--first-launch", "Do not run the program again for its later launches.")
parser:flag("--profile", "Add verdicts and findings.")
parser:flag("--json", "Print the outcome as JSON.")

---@param given table
---@param words string[]
---@return cudalab.Captures
local function launches_of(given, words)
  if index.is_capture(given.reference) then
    return lab.replay(given.reference)
  end
  local list, problem = cuda_file.capture(given, given.reference, words, { kernels = given.kernels })
  return list or error(errors.raise("%s gives no launches: %s", given.reference, problem))
end

---@param given table
---@param list cudalab.Captures
---@return cudalab.Race[]
local function judge(given, list)
  local request = cuda_file.request(given, given.file)
  local compiled, races = errors.catch("compile_error", function()
    return pairing.plan(list, pairing.compile(list, request))
  end)
  if not compiled then
    return { { name = given.file, status = "compile_error", error = errors.without_place(races) } }
  end
  races = tables.filter(races, function(race)
    return race.name:find(given.kernels or "", 1, true)
  end)
  local is_source = not index.is_capture(given.reference)
  local function capture(skip)
    return (cuda_file.capture(given, given.reference, given.words, { kernels = given.kernels, skip = skip }))
  end
  racing.run(races, list, {
    candidate = request,
    reference = is_source and cuda_file.request(given, given.reference) or nil,
    capture = is_source and not given.first_launch and capture or nil,
    keeps_inputs = given.keep_inputs,
    changes = { grid = given.grid, block = given.block, shared = given.shared },
    options = { rtol = given.rtol, atol = given.atol, profile = given.profile },
    timeout = given.timeout or DEFAULT_TIMEOUT,
  })
  local reason = "it has no kernel" .. (given.kernels and " of such a name" or "")
  return races[1] and races or { { name = given.file, status = "unchecked", error = reason } }
end

--- For readers that know nothing of cudalab's own JSON: text is UTF-8, and what is not finite is left out.
---@param value any
---@return any
local function plain(value)
  if type(value) == "table" then
    local copy = {}
    for key, item in pairs(value) do
      copy[key] = plain(item)
    end
    return copy
  elseif type(value) == "number" and value - value ~= 0 then
    return nil
  end
  return type(value) == "string" and texts.utf8(value) or value
end

---@param race cudalab.Race
---@return table
local function as_data(race)
  local rows = race.result and race.result.rows or {}
  local own = rows[#rows] or {}
  return {
    name = race.name,
    status = race.status,
    error = race.error,
    grid = race.grid,
    block = race.block,
    time = own.time and own.time.median,
    speedup = own.time and own.time.median and own.speedup,
    speedup_low = own.speedup_low,
    speedup_high = own.speedup_high,
    estimate = own.time and own.time.estimate,
    max_error = own.max_error,
    findings = own.roofline and own.roofline.findings,
    notes = tables.join(race.result and race.result.notes or {}, race.notes or {}),
  }
end

---@param races cudalab.Race[]
---@param wrong integer
---@return string
local function as_text(races, wrong)
  local paragraphs = tables.map(races, function(race)
    local launch = race.grid and ("<<<%s, %s>>>"):format(shape.show(race.grid), shape.show(race.block)) or ""
    local lines = tables.map(race.notes or {}, function(note)
      return "\nnote: " .. note
    end)
    return ("%s%s: %s\n%s%s"):format(
      race.name,
      launch,
      race.status,
      race.result or race.error,
      table.concat(lines)
    )
  end)
  return ("%s\n\n%d of %d right"):format(table.concat(paragraphs, "\n\n"), #races - wrong, #races)
end

--- What kernels print meanwhile goes to standard error.
---@param given table
---@return cudalab.Race[]
local function find_races(given)
  local kept = core.divert_output()
  local _ <close> = tables.on_close(function()
    if kept then
      core.restore_output(kept)
    end
  end)
  cuda_file.choose_device(given)
  paths.read(given.file) -- before a long run, and not after it
  return judge(given, launches_of(given, given.words))
end

---@param given table
---@param host cudalab.cli.Host
---@return integer
local function run(given, host)
  local races
  local _ <close> = tables.on_close(function(failure)
    if failure and given.json and not races then
      print(json.encode(plain { ok = false, error = errors.without_place(failure), kernels = {} }))
    end
  end)
  races = find_races(given)
  local wrong = #tables.filter(races, function(race)
    return race.status ~= "ok"
  end)
  if given.json then
    print(json.encode(plain { ok = wrong == 0, kernels = tables.map(races, as_data) }))
  else
    command.print(function()
      return as_text(races, wrong)
    end)
  end
  if sweeps.abandoned then
    io.stdout:flush()
    host.exit_at_once(command.FAILURE)
  end
  return wrong > 0 and command.FAILURE or 0
end

return { main = command.main_with_words(parser, run, command.BAD_USAGE) }
