--- What the subcommands share.

local argparse = require "argparse"
local errors = require "cudalab.cli.errors"
local terminal = require "cudalab.report.terminal"

local command = {}

command.FAILURE, command.BAD_USAGE = 1, 2

---@param name string
---@param description string
---@param epilog? string
---@return table
function command.parser(name, description, epilog)
  return argparse("cudalab " .. name, description, epilog)
end

---@param parser table
function command.add_device(parser)
  parser:option("--device", "auto, gpu, gpu:N, sim or sim:MODEL."):argname "<spec>"
end

--- Prints what `produce` gives: safe, and fitted to the terminal if there is one.
---@param produce fun(): string
function command.print(produce)
  print(terminal.render(terminal.of_output(), produce))
end

--- The `main` of a subcommand.
---@param parser table it may have `respell`, which rewrites each word first
---@param action fun(options: table, host: cudalab.cli.Host): integer? the exit status, if not 0
---@param failure? integer the exit status after an error
---@return fun(host: cudalab.cli.Host, argv: string[], first: integer): integer
function command.main(parser, action, failure)
  return function(host, argv, first)
    local words = { table.unpack(argv, first) }
    for index, word in ipairs(parser.respell and words or {}) do
      words[index] = parser.respell(word)
    end
    local parsed, options = parser:pparse(words)
    if not parsed then
      errors.report(("%s\n%s"):format(options, parser:get_usage()))
      return failure or command.BAD_USAGE
    end
    local done, outcome = host.call(action, errors.batch_handler(host), options, host)
    if not done then
      errors.report(require("cudalab.base.text").lines(outcome))
      return failure or command.FAILURE
    end
    return outcome or 0
  end
end

--- The same for one that runs a program. What follows `--` is the program's: argparse does not see it, and
--- the options get it as `words`.
---@param parser table
---@param action fun(options: table, host: cudalab.cli.Host): integer?
---@param failure? integer
---@return fun(host: cudalab.cli.Host, argv: string[], first: integer): integer
function command.main_with_words(parser, action, failure)
  return function(host, argv, first)
    local last = first
    while argv[last] and argv[last] ~= "--" do
      last = last + 1
    end
    return command.main(parser, function(given)
      given.words = table.move(argv, last + 1, #argv, 1, {})
      return action(given, host)
    end, failure)(host, table.move(argv, first, last - 1, 1, {}), 1)
  end
end

return command
