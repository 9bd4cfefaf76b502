local process = require "spec.support.process"

describe("the examples", function()
  -- An H200's DRAM is so fast that L2 limits a kernel which streams single floats.
  local is_h200 = require("cudalab").devices()[1].name:find "H200"
  local STREAMS = is_h200 and "memory%-bound %(l2%)" or "memory%-bound %(dram%)"
  local AT_ROOF = STREAMS .. (is_h200 and "\n" or ", at the roof\n")

  local function run(name)
    local result = process.cudalab({ process.root .. "/examples/" .. name .. ".lua" }, { cwd = "/" })
    assert(result.status == 0, result.stderr)
    return result.stdout
  end

  it("transpose finds the conflicts and their line", function()
    local output = run "transpose"
    assert.matches("\nnaive [^\n]* 16,252,928 +memory%-bound %(shared%)\n", output)
    assert.matches("\npadded [^\n]* 0 +" .. AT_ROOF, output)
    assert.matches("transpose.cu:20 accesses shared memory with 32%-way", output)
  end)

  -- stylua: ignore
  local LESSONS = {
    launch_overhead = { "verdict +overhead%-bound", "lab%.graph", "outputs agree", "best[ a-z]*: graph" },
    overlap = { "outputs agree", "best[ a-z]*: streams",
      "serial:.*one after another.*pageable:.*pageable memory",
      "streams:.*verdict +transfer%-bound\n$" },
    roofline = { "SAXPY +0%.1[67]%d", "matmul [^\n]*compute +memory%-bound %(shared%)",
      "steps=4 [^\n]*" .. STREAMS, "steps=256 [^\n]*compute%-bound %(fp32%)" },
    coalescing = { "outputs agree", "thread per row [^\n]* 32%.0 ", "warp per row [^\n]* 4%.00 " },
    hotspots = { "hottest: row_sum.cu:10" },
    matmul = { "outputs agree", "registers [^\n]*compute%-bound %(fp32%)", "cuBLAS" },
    registers = { "outputs agree", "\n +32 +[1-9]%d+ +%d+%%", "\n +%d+ +0 +%d+%%" },
    memory_hierarchy = { "kilobytes=16 ", "own entry:\n[^\n]*outputs agree", "texture" },
    latency_vs_bandwidth = { "\n +1 [^\n]*latency%-bound", "memory%-bound\n$" },
    optimization_loop = { "no_overlap: ", "uncoalesced: ", "launch_overhead: ", "outputs agree" },
  }
  for _, name in ipairs(require("cudalab.base.tables").sorted_keys(LESSONS)) do
    it(name .. " teaches what it says", function()
      local output = run(name)
      for _, pattern in ipairs(LESSONS[name]) do
        assert.matches(pattern, output)
      end
    end)
  end

  local with_nvcc = require("spec.support.needs").nvcc and it or pending
  with_nvcc("program races two builds", function()
    assert.matches("diffuse +[%d,]+ .*overhead%-bound.*best[ a-z]*: every 1000 steps", run "program")
  end)

  with_nvcc("capture makes a program's kernel faster", function()
    assert.matches("classify.cu:%d+ .*scattered.*outputs agree.*best[ a-z]*: block", run "capture")
  end)

  with_nvcc("exercises times each cure in a program, and names each cause", function()
    local output = run "exercises"
    local function time(way)
      return tonumber(("\n" .. output):match("\n" .. way .. " +(%S+) us\n"))
    end
    for _, exercise in ipairs {
      { "launches", "graph", "launch_overhead" },
      { "serial", "streams", "no_overlap" },
      { "rows", "columns", "uncoalesced" },
      { "conflicts", "padded", "bank_conflicts" },
    } do
      local slow, cured, cause = table.unpack(exercise)
      assert.is_true(time(cured) < time(slow), cured)
      assert.matches(("\n%s, %s: "):format(slow, cause), output)
    end
  end)

  with_nvcc("hopper_gemm is right at each size, or says that it needs Hopper #long", function()
    local device, output = require("cudalab").devices()[1], run "hopper_gemm"
    assert.matches(device.arch == "sm_90" and "outputs agree.*n=512" or "need a Hopper GPU", output)
  end)

  with_nvcc("hopper_gemm's kernel keeps its sums in registers", function()
    for _, width in ipairs { 64, 128, 256 } do
      local given = { file = "../kernels/hopper_gemm.cu", arch = "sm_90a", defines = { TILE_N = width } }
      local kernel = require("cudalab").kernel(given)
      assert.same({ 0, "" }, { kernel.local_bytes, kernel.module.log })
    end
  end)

  it("block_size tells small blocks from good ones", function()
    local output = run "block_size"
    assert.matches("\nblock=32 [^\n]*latency%-bound\n", output)
    assert.matches("\nverdict +" .. AT_ROOF, output)
  end)
end)
