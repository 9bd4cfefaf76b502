--- Runs code in a process that is not cudalab's own, with `host` (lender.c) and `lab` as its locals.

local process = require "spec.support.process"

local hosted = {}

local PRELUDE = 'assert(package.loadlib(%q, "*")) '
  .. 'local host = assert(package.loadlib(%q, "luaopen_lender"))() '
  .. "local lab = assert(host.open()) "

--- `options.build` names another build's folder, whose interpreter then runs the code.
function hosted.run(code, options)
  options = options or {}
  local library = (options.build or process.build) .. "/lib/libcudalab.so"
  local program = options.build and options.build .. "/bin/cudalab" or os.getenv "CUDALAB_SPEC_LUA"
  local prelude = PRELUDE:format(library, process.build .. "/spec/lender.so")
  return process.run({ program, "-e", prelude .. code }, options)
end

--- The same, for code that must succeed and say nothing on standard error. Gives what it printed.
function hosted.output(code, options)
  local result = hosted.run("lab.messages(false) " .. code, options)
  assert(result.status == 0 and result.stderr == "", ("status %d: %s"):format(result.status, result.stderr))
  return result.stdout
end

return hosted
