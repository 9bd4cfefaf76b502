-- The analysis of traces, on events that an H100 gave.
local programs = require "spec.support.programs"
local trace = require "cudalab.analyze.trace"

describe("a trace from an H100", function()
  for _, case in ipairs(programs.cases) do
    it("is judged rightly: " .. case.name, function()
      assert.is_nil(programs.mismatch(case, trace.of(programs.recorded(case.name), false)))
    end)
  end

  it("would get another verdict if tracing's cost were left in", function()
    local recording = programs.recorded "graph"
    recording.cost.graph_launch = math.huge
    assert.equal("overhead-bound", trace.of(recording, false).verdict)
  end)

  it("has overlap on streams alone, and near the gain that was foretold", function()
    local serial, streams =
      trace.of(programs.recorded "serial", false), trace.of(programs.recorded "streams", false)
    assert.near(0, serial.overlap, 1e-6)
    assert.is_true(streams.overlap > 0.4 and streams.streams == 8)
    local achieved = serial.duration / streams.duration
    assert.is_true(serial.findings[1].speedup > achieved and serial.findings[1].speedup < 1.5 * achieved)
  end)

  it("names the call behind its longest gap", function()
    assert.matches("^cuMem", trace.of(programs.recorded "allocating", false).gaps[1].during)
    assert.is_nil(trace.of(programs.recorded "thinking", false).gaps[1].during)
  end)

  it("says how many records were dropped", function()
    local recording = programs.recorded "launches"
    recording.columns.dropped = 1234
    local found = trace.of(recording, false)
    assert.same(
      { 1234, "1,234 records were dropped, so the figures are incomplete" },
      { found.dropped, found.notes[1] }
    )
  end)
end)
