-- A busted output handler: a line for each file, then what failed, then the totals.

local busted = require "busted"
local pretty = require "pl.pretty"

local MARKS = { success = ".", pending = "s", failure = "F", error = "E" }

local function print_problem(problem, verbose)
  local trace = problem.element.trace or {}
  local place = trace.short_src and ("%s:%s: "):format(trace.short_src, trace.currentline) or ""
  local message = type(problem.message) == "string" and problem.message or pretty.write(problem.message)
  print(("\nFAILED %s%s\n%s"):format(place, problem.name, message))
  if verbose and problem.trace and problem.trace.traceback then
    print(problem.trace.traceback)
  end
end

local function print_skipped(pendings)
  local need_gpu = 0
  for _, pending in ipairs(pendings) do
    if pending.name:find "#gpu" and pending.element.descriptor == "pending" then
      need_gpu = need_gpu + 1
    else
      print(("skipped: %s%s"):format(pending.name, pending.message and ": " .. pending.message or ""))
    end
  end
  if need_gpu > 0 then
    print(("skipped: %d tagged #gpu, since there is no GPU"):format(need_gpu))
  end
end

return function(options)
  local handler = require "busted.outputHandlers.base"()

  local function on(channel, action)
    busted.subscribe(channel, function(...)
      action(...)
      io.stdout:flush()
      return nil, true
    end)
  end

  on({ "file", "start" }, function(file)
    io.stdout:write(file.name, " ")
  end)
  on({ "test", "end" }, function(_, _, status)
    io.stdout:write(MARKS[status])
  end)
  on({ "file", "end" }, function()
    io.stdout:write "\n"
  end)
  on({ "exit" }, function()
    for _, problems in ipairs { handler.failures, handler.errors } do
      for _, problem in ipairs(problems) do
        print_problem(problem, options.verbose)
      end
    end
    print()
    print_skipped(handler.pendings)
    local passed, failed, skipped = #handler.successes, #handler.failures + #handler.errors, #handler.pendings
    print(("%d passed, %d failed, %d skipped"):format(passed, failed, skipped))
    -- busted's own status is the number of failures, which wraps to 0 at 256.
    if failed > 0 or passed + skipped == 0 then
      os.exit(1)
    end
  end)

  return handler
end
