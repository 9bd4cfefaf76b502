-- Another profiler may slow every kernel, so no later process takes over the times that were found under it.

local process = require "spec.support.process"
local stand_in = require "spec.faults.stand_in"

local PRELUDE = [[
  local shim = require "spec.faults.shimmed"(%q)
  if arg[1] == "rival" then
    package.loadlib(%q, "luaopen_lender")().driver("cuptiSubscribe", true, 0, 0)
  end
  local lab = require "cudalab"
]]

--- What the code prints in a process for each word, all with one cache and one folder.
local function outputs(code, words)
  local folder <close> = process.temp_dir()
  local built = process.build .. "/spec/"
  folder:write("script.lua", PRELUDE:format(built .. "faults/shimmed.so", built .. "lender.so") .. code)
  local env = stand_in.env {
    LUA_PATH = process.root .. "/?.lua;;",
    CUDALAB_CACHE = folder.path .. "/cache",
    STAND_IN_STRICT = false,
  }
  local printed = {}
  for index, word in ipairs(words) do
    local result = process.cudalab({ "script.lua", word }, { cwd = folder.path, env = env })
    printed[index] = result.status == 0 and result.stdout or error(result.stderr)
  end
  return printed
end

describe("under another profiler", function()
  it("roofs come with a note, and stay out of the cache", function()
    local code = [[
      shim.shape_gpu(4 << 20, true)
      local is_noted = table.concat(lab.roofs().notes):find "timed by events"
      local launches = select(3, shim.usage()).cuLaunchKernel
      io.write(launches > 0 and "measured" or "recalled", is_noted and "!" or "")
    ]]
    assert.same({ "measured!", "measured", "recalled" }, outputs(code, { "rival", "alone", "rival" }))
  end)

  it("a journal's rows serve only the runs under one", function()
    local code = [[
      local kernel = lab.kernel { source = "__global__ void k(int *x) { *x = 7; }" }
      local launch = kernel:bind { grid = 1, block = 1, args = { lab.array("int", 1) } }
      local function build()
        return launch
      end
      local row = lab.sweep({ space = { n = { 1 } }, build = build, samples = 6, journal = "j.jsonl" }).best
      io.write(row.time.method, row.reused and ", reused" or "")
    ]]
    assert.same(
      { "events", "events, reused", "activity records", "activity records, reused" },
      outputs(code, { "rival", "rival", "alone", "alone" })
    )
  end)
end)
