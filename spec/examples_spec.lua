local process = require "spec.support.process"

describe("the examples", function()
  local function run(name)
    local result = process.cudalab({ process.root .. "/examples/" .. name .. ".lua" }, { cwd = "/" })
    assert(result.status == 0, result.stderr)
    return result.stdout
  end

  it("transpose finds the conflicts and their line", function()
    local output = run "transpose"
    assert.matches("\nnaive [^\n]* 16,252,928 +memory%-bound %(shared%)\n", output)
    assert.matches("\npadded [^\n]* 0 +memory%-bound %(dram%), at the roof\n", output)
    assert.matches("transpose.cu:20 accesses shared memory with 32%-way", output)
  end)

  it("block_size tells small blocks from good ones", function()
    local output = run "block_size"
    assert.matches("\nblock=32 [^\n]*latency%-bound\n", output)
    assert.matches("\nverdict +memory%-bound %(dram%), at the roof\n", output)
  end)
end)
