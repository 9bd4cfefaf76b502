--- What the commands that run a program share.

local cli_errors = require "cudalab.cli.errors"
local command = require "cudalab.cli.command"
local core = require "cudalab.core"
local cuda_file = require "cudalab.cli.cuda_file"
local errors = require "cudalab.base.errors"
local is_source = require("cudalab.cli.options").is_source
local program = require "cudalab.program"
local save = require "cudalab.report.save"
local shard = require "cudalab.runtime.shard"
local tables = require "cudalab.base.tables"
local terminal = require "cudalab.report.terminal"
local texts = require "cudalab.base.text"

local shared = {}

--- As env and timeout have them, so that they are rarely a program's own.
local OWN_FAILURE, CANNOT_RUN, NOT_FOUND = 125, 126, 127
local SIGINT = 2
local USAGE = [=[
Usage: cudalab NAME [options] -- COMMAND...
       cudalab NAME [options] FILE.cu... [-- ARGUMENTS...]]=]

--- The options of a program that is built.
---@param parser table
function shared.add_building(parser)
  cuda_file.add_compile_options(parser, true)
  cuda_file.add_link_option(parser)
end

---@param name string
---@param description string
---@param epilog string
---@return table
function shared.parser(name, description, epilog)
  local parser = command.parser(
    name,
    description,
    "The report goes to standard error, and the exit status is the program's.\n" .. epilog
  )
  parser:usage((USAGE:gsub("NAME", name)))
  parser:argument("files", "Sources with a main, for nvcc to build."):args "*"
  shared.add_building(parser)
  return parser
end

--- The options that choose launches to capture.
---@param parser table
function shared.add_selection(parser)
  parser:option("-k --kernels", "Only the kernels with this in their name."):argname "<text>"
  parser
    :option("--skip", "Pass over so many launches of each kernel and shape.")
    :argname("<count>")
    :convert(tonumber)
  parser:option("--limit", "Take at most so many (default: 256)."):argname("<count>"):convert(tonumber)
  parser:option("--range", "Only what is launched inside this NVTX range."):argname "<name>"
end

--- The path with this rank's place in it, under a launcher.
---@param path string
---@return string
function shared.own_path(path)
  local rank, size = tonumber(os.getenv "RANK" or ""), tonumber(os.getenv "WORLD_SIZE" or "")
  local is_ranked = math.type(rank) == "integer" and math.type(size) == "integer" and size > 1
  local part = is_ranked and { index = rank + 1, count = size } or shard.of_process()
  local stem, extension = path:match "^(.*)(%.[Tt][Rr][Aa][Cc][Ee]%.[^./]*)$"
  return stem and shard.journal_path(stem .. ".", part):sub(1, -2) .. extension
    or shard.journal_path(path, part)
end

---@param name string the command's
---@param given table its options
---@return cudalab.Program
function shared.program_of(name, given)
  local files, words = given.files, given.words
  if #files == 0 then
    if
      given.define[1]
      or given.include[1]
      or given.option[1]
      or given.link[1]
      or given.arch
      or given.device
    then
      errors.raise "-D, -I, -l, --option, --arch and --device are for a program that is built from its source"
    end
    return words[1] and program.new(words)
      or error(("name the program: cudalab %s -- COMMAND"):format(name), 0)
  end
  for _, file in ipairs(files) do
    if not is_source(file) then
      errors.raise(
        "put -- before a command: cudalab %s -- %s",
        name,
        texts.command(tables.join(files, words))
      )
    end
  end
  cuda_file.choose_device(given)
  return cuda_file.program(given, files, words)
end

--- The files for a kind of result, checked before a long run and not after it.
---@param paths string[]
---@param kind string
---@return string[]
function shared.outputs(paths, kind)
  return tables.map(paths, function(path)
    save.check(shared.own_path(path), kind)
    return shared.own_path(path)
  end)
end

--- Saves first, since a closed pipe ends the process; and prints even where that fails.
---@param whole table a result
---@param outputs string[]
---@param text fun(): string
---@param write_json? fun(write: fun(text: string)) in place of the text
function shared.deliver(whole, outputs, text, write_json)
  local problems = tables.map(outputs, function(path)
    local is_saved, problem = pcall(save.run, whole, path)
    return not is_saved and problem or nil
  end)
  if write_json then
    write_json(function(part)
      io.stdout:write(part)
    end)
    local is_written, problem = io.stdout:flush()
    problems[#problems + 1] = not is_written and "cannot write to standard output: " .. problem or nil
  else
    io.stderr:write("\n", terminal.render(terminal.of_output "stderr", text), "\n")
  end
  if problems[1] then
    error(problems[1], 0)
  end
end

--- Reports that the program did not start.
---@param problem any
---@param is_missing? boolean
---@return integer status
function shared.not_started(problem, is_missing)
  cli_errors.report(texts.lines(problem))
  return is_missing and NOT_FOUND or CANNOT_RUN
end

---@param parser table
---@param run fun(given: table): integer, cudalab.Ending|cudalab.Trace|nil
---@return fun(host: cudalab.cli.Host, argv: string[], first: integer): integer
function shared.main(parser, run)
  return command.main_with_words(parser, function(given)
    local status, ending = run(given)
    if status == 128 + SIGINT and ending and ending.signal then -- or a shell's loop would go on
      core.take_signal(SIGINT, true)
    end
    return status
  end, OWN_FAILURE)
end

return shared
