--- Copies of the sources, to build and install from.

local lfs = require "lfs"
local process = require "spec.support.process"

local checkouts = { TOOLKIT = os.getenv "CUDALAB_SPEC_TOOLKIT" }
checkouts.ENV = { CUDA_HOME = checkouts.TOOLKIT, CCACHE_DIR = process.build .. "/spec/ccache" }

--- The output of a command that must have succeeded.
function checkouts.check(result)
  assert(result.status == 0, result.stdout .. result.stderr)
  return result.stdout
end

--- A copy of the sources, in a folder whose name needs quoting.
function checkouts.copy(folder)
  local checkout = folder.path .. "/a checkout"
  assert(lfs.mkdir(checkout))
  local script = 'cp -R LICENSE Makefile README.md doc examples kernels lua rockspec src "$0"'
  checkouts.check(process.run { "sh", "-c", script, checkout })
  return checkout
end

function checkouts.make(checkout, ...)
  local command = { "make", "BUILD=build", "SETUP=check", "CFLAGS=-O0", ... }
  return process.run(command, { cwd = checkout, env = checkouts.ENV })
end

return checkouts
