-- The findings, on what an H100 gave for the ladders of spec/bench/advice.
local fixture = require "spec.support.fixture"
local lab = require "cudalab"
local ladders = require "spec.bench.advice.ladders"
local profile = require "cudalab.analyze.profile"
local roofline = require "cudalab.analyze.roofline"
local score = require "spec.bench.advice.score"
local tables = require "cudalab.base.tables"

describe("the advice on pairs of a kernel and its cure", function()
  local measured = fixture.read "advice_h100"
  local scored = score.advice(measured)

  local function profiled(kernel, changes)
    kernel = tables.copy(kernel)
    for name, value in pairs(changes or {}) do
      kernel[name] = value
    end
    local whole = profile.of_kernels(measured.device, { kernel }, 1)
    roofline.add_to(fixture.read("reference_h100").roofs, whole)
    return whole
  end

  it("names the cure first in nine of ten", function()
    assert.is_true(#scored.pairs >= 40 and scored.named >= 0.9 * #scored.pairs)
  end)

  it("never promises much less than the cure gains, nor mostly much more", function()
    assert.same(
      {},
      tables.map(scored.pairs, function(pair)
        return pair.ratio < 0.9 and pair.name or nil
      end)
    )
    assert.is_true(scored.median_ratio <= 1.5)
  end)

  it("promises next to nothing to the last rungs and to cuBLAS", function()
    assert.is_number(scored.last["cublas/halves"])
    for name, speedup in pairs(scored.last) do
      assert(speedup <= 1.1, name)
    end
  end)

  it("gives paddings that leave no conflict", function()
    assert.same({ 0, 0, 0, 0, 0, 0, 0 }, tables.sorted_values(scored.padded))
    assert.equal(8, profiled(measured.tensor_gemm.mma_unpadded).findings[1].padding)
  end)

  it("judges a kernel against the bytes that must move", function()
    local thrice, once = profiled(measured.softmax.three_pass), profiled(measured.softmax.in_registers)
    assert.same({ "repeated_reads" }, tables.pluck(thrice.findings, "id"))
    assert.near(2, thrice.roofline.headroom, 0.25)
    assert.same({ "at_roof" }, tables.pluck(once.findings, "id"))
  end)

  it("says nothing of the few SMs that a persistent kernel leaves idle", function()
    local persistent = profiled(measured.tensor_gemm.mma_padded, { grid = { 128, 1, 1 } })
    assert.same({}, persistent.findings)
  end)

  it("does not blame the arithmetic of a kernel that waits for memory", function()
    local kernel = tables.copy(measured.elementwise.half_scalar)
    for _, line in ipairs(kernel.lines) do
      line.calls = "tanhf"
    end
    assert.equal("narrow_access", profiled(kernel).findings[1].id)
  end)

  it("does not take a stream of atomics, each to its own address, for contention", function()
    local function first(sectors, output_bytes)
      local counts = tables.copy(measured.reduction.all_atomic.counts)
      counts.global_sectors = counts.global_load_sectors + sectors
      local changes = { counts = counts, output_bytes = output_bytes }
      return (profiled(measured.reduction.all_atomic, changes).findings[1] or {}).id
    end
    -- The busiest unit worked 4.9 million cycles. Eighty such units take 340 million sectors in that time.
    assert.not_equal("atomic_contention", first(340e6, 32 * 340e6))
    assert.equal("atomic_contention", first(4e6, 32 * 340e6))
    assert.equal("atomic_contention", first(340e6, 1 << 20))
  end)

  it("stays the same without counters for nine of ten, whose estimates are near their times", function()
    local without = score.without_counters(measured)
    assert.is_true(without.rungs >= 100 and #without.different <= 0.1 * without.rungs)
    assert.same({ without.rungs, true }, { #without.errors, without.errors[without.rungs // 2] <= 1.15 })
    assert.not_matches("softmax/", table.concat(tables.pluck(without.different, "name"), " "))
  end)

  it("tells a kernel that fills mma.sync's share of the tensor cores to use wgmma", function()
    local kernel = measured.tensor_gemm.mma_padded
    local fast = profiled(kernel, { time = kernel.time / 1.8, utilization = { dram = 0.3, tensor = 0.9 } })
    assert.same({ "at_roof" }, tables.pluck(fast.findings, "id"))
    assert.matches("Only wgmma", fast.findings[1].advice)
    local other = profiled(kernel, { time = kernel.time / 1.8, tensor_instruction = "wgmma" })
    assert.not_matches("at_roof", table.concat(tables.pluck(other.findings, "id")))
  end)

  it("has estimates that order nine of ten as the GPU does #long", function()
    local before = lab.device().spec
    local simulated = score.simulator(measured, ladders.simulate())
    lab.use(before)
    assert.is_true(simulated.pairs >= 40 and #simulated.misordered <= 0.1 * simulated.pairs)
    assert.not_matches("reduction/", table.concat(simulated.misordered, " "))
    assert.is_true(simulated.errors[#simulated.errors // 2] < 1.15)
  end)
end)
