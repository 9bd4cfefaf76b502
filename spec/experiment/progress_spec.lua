local Progress = require "cudalab.experiment.progress"
local core = require "cudalab.core"
local helpers = require "spec.support.helpers"
local process = require "spec.support.process"
local text = require "cudalab.report.progress"

describe("a sweep's progress", function()
  local facts =
    { done = 12, total = 60, failed = 1, spent = 3, best = { name = "PAD=1", time = { median = 43e-6 } } }

  it("has what is done, the total, the time left and the best so far", function()
    assert.equal("sweep: 12 of 60, 1 failed, 12 s left, best 43.0 µs (PAD=1)", text.line(facts))
    assert.equal("sweep: 12 of 60, 1 failed, 12 s left, best 43.0 µ", text.line(facts, 49))
    local timed = { done = 5, failed = 0, spent = 60, budget = 3660, shard = { index = 2, count = 4 } }
    assert.equal("shard 2/4: 5 done, 60 min left", text.line(timed))
  end)

  it("comes in a few plain lines where there is no terminal", function()
    local now, seconds = core.now, 0
    finally(function()
      core.now = now
    end)
    function core.now()
      return seconds
    end
    helpers.listen()
    local progress <close> = Progress.open()
    for done = 1, 100 do
      seconds = done
      progress:update { done = done, total = 100, failed = 0, spent = done }
    end
    assert.same({ 4, "sweep: 80 of 100, 20 s left" }, { #helpers.messages, helpers.messages[4] })
  end)

  it("is one line on a terminal, which it clears, unless it is silenced", function()
    local folder <close> = process.temp_dir()
    folder:write(
      "sweep.lua",
      [[local lab = require "cudalab"
      local x = lab.array("float", 32)
      local kernel = lab.kernel { source = "__global__ void k(float *x) { *x = 1; }" }
      local launch = kernel:bind { grid = 1, block = 1, args = { x } }
      lab.sweep { space = { k = { 1, 2 } }, build = function() return launch end }]]
    )
    local function shown(quiet)
      local env =
        { CUDALAB_DEVICE = "sim", TERM = "xterm", CUDALAB_QUIET = quiet, PROGRAM = process.interpreter }
      return process.run(
        { "script", "-qec", '"$PROGRAM" sweep.lua', "/dev/null" },
        { cwd = folder.path, env = env }
      ).stdout
    end
    assert.matches("^\r\27%[Ksweep: 1 of 2, %d+ s left, best [^\n]*%(k=1%)[^\n]*\r\27%[K$", shown(false))
    assert.equal("", shown(1))
  end)
end)
