--- Runs the programs of runtime/ that check themselves: on the simulator, and on a GPU where there is one.

local core = require "cudalab.core"
local lab = require "cudalab"
local process = require "spec.support.process"
local support = require "spec.program.support"
local tables = require "cudalab.base.tables"

local FOLDER = process.root .. "/spec/conformance/runtime/"
local LIBRARIES = { "-l", "cublas", "-l", "cublasLt", "-l", "curand", FOLDER .. "libraries.cu" }
local has_nvcc = require("spec.support.needs").nvcc

---@return spec.RunResult
local function run(device, words, ...)
  return process.cudalab(tables.join({ "run", "--device", device }, words, { "--", ... }))
end

local function assert_passes(result, least)
  assert.equal(0, result.status, result.stdout .. result.stderr)
  -- The real cuBLAS prints its refusals first.
  assert.is_true(tonumber(result.stdout:match "(%d+) checks, 0 failed\n$") >= least)
end

local has_libraries = has_nvcc
  and core.is_file(core.toolkit_root() .. "/include/cublasLt.h")
  and core.is_file(core.toolkit_root() .. "/include/curand.h")

for _, info in ipairs(lab.devices()) do
  if info.arch == "sm_90" and (info.spec == "sim:h100" or info.spec == "gpu:0") then
    describe("a program on " .. info.spec, function()
      local it, with_libraries = has_nvcc and it or pending, has_libraries and it or pending
      local HOPPER = { "-l", "cuda", FOLDER .. "hopper.cu" }

      it("may rely on host functions, neighbours in registered memory, and a capture's edges", function()
        assert_passes(run(info.spec, { FOLDER .. "order.cu" }), 14)
      end)

      it("launches clusters", function()
        assert_passes(run(info.spec, HOPPER, "clusters"), 25)
      end)

      it("launches cooperative grids", function()
        assert_passes(run(info.spec, HOPPER, "cooperative"), 14)
      end)

      it("encodes tensor maps, by a linked function and by one that it asks for", function()
        assert_passes(run(info.spec, HOPPER, "maps"), 20)
      end)

      with_libraries("gets right results from cuBLAS, cuBLASLt and cuRAND #long", function()
        assert_passes(run(info.spec, LIBRARIES), 160)
      end)
    end)
  end
end

describe("a library's call on the simulator #long", function()
  local it = has_libraries and it or pending

  it("is checked as a kernel is", function()
    for bug, expected in pairs {
      race = { "LaunchFailure", ": race between streams.* byte 44 .* which a call of cublasSgemm" },
      host = { "IllegalAddress", " %(its first operand%): out%-of%-bounds read of memory that is not the" },
      overrun = { "IllegalAddress", " %(its first operand%): out%-of%-bounds read of 60048 bytes" },
      unwritten = { "LaunchFailure", " %(what it adds to%): it reads byte 0 .* nothing has written" },
    } do
      local result = run("sim", LIBRARIES, bug)
      assert.same({ 1, "cudaError" .. expected[1] .. "\n" }, { result.status, result.stdout })
      assert.matches("^cudalab: a call of cublasSgemm" .. expected[2], result.stderr)
    end
    local result = run("sim", LIBRARIES, "apart")
    assert.same({ 0, "cudaSuccess\n", "" }, { result.status, result.stdout, result.stderr })
  end)

  it("is a kernel in a trace, which a profile passes over", function()
    local folder <close> = process.temp_dir()
    local function load(command)
      local path = folder.path .. "/" .. command .. ".json"
      local result = process.cudalab(tables.join({ command, "--device", "sim", "-o", path }, LIBRARIES))
      assert.equal(0, result.status, result.stderr)
      return lab.load(path)
    end
    local counts = support.counts(load("trace").kernels)
    assert.same({ 4007, 1002, 1 }, { counts.cublasSgemm, counts.cublasSaxpy, counts.draw })
    local profile = load "profile"
    assert.same({ "draw" }, tables.pluck(profile.kernels, "name"))
    assert.matches("computes a library's call on the host", profile.skipped[1].reason)
  end)
end)
