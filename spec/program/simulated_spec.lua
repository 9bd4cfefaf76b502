--- Programs on the simulator. spec/conformance/runtime_spec.lua holds each call's result to an H100's.

local helpers = require "spec.support.helpers"
local lab = require "cudalab"
local process = require "spec.support.process"
local support = require "spec.program.support"
local tables = require "cudalab.base.tables"

local SOURCE = process.root .. "/spec/program/simulated.cu"
local it = require("spec.support.needs").nvcc and it or pending

---@return spec.RunResult
local function run(...)
  return process.cudalab { "run", "--device", "sim", SOURCE, "--", ... }
end

---@return spec.RunResult
local function run_source(text, ...)
  local folder <close> = process.temp_dir()
  return process.cudalab { "--device", "sim", folder:write("main.cu", text), ... }
end

local function outcome(result)
  return { result.status, result.stdout, result.stderr }
end

describe("cudalab run on the simulator", function()
  it("takes nvcc's commonest options as they are", function()
    local text = '#include <cstdio>\nint main() { printf("%ld %d", __cplusplus, __CUDA_ARCH_LIST__); }'
    local result = run_source(text, "-O3", "-arch", "sm_80", "-lineinfo", "--std=c++14", "--use_fast_math")
    assert.same({ 0, "201402 800" }, { result.status, result.stdout }, result.stderr)
  end)

  it("gives the program's output and status", function()
    assert.same({ 7, "NVIDIA H100 SXM5 (simulated) sm_90\n", "" }, outcome(run "name"))
  end)

  it("shares managed memory and variables with the host", function()
    assert.same({ 0, "32 1529\n", "" }, outcome(run "managed"))
  end)

  it("serves several threads", function()
    assert.same({ 0, "400 cudaSuccess\n", "" }, outcome(run "threads"))
  end)

  it("fails where the program ignores a bug", function()
    for way, report in pairs {
      overrun = "kernel 'add' at simulated.cu:%d+.*out%-of%-bounds",
      host = "kernel 'add' .*far from any array%. .*the pointer is the host's",
      unsized = "kernel 'stage' .*third value in <<<",
      unwritten = "kernel 'gather' at simulated.cu:%d+",
      unsupported = "kernel 'grow' .* uses 'malloc'.*Run it on a GPU",
    } do
      local result = run(way)
      assert.equal(1, result.status, way)
      assert.matches("^cudalab: " .. report, result.stderr)
    end
  end)

  it("says why it refuses a call, once for each reason", function()
    local result = run "careless"
    assert.same({ 0, "0 cudaSuccess\n" }, { result.status, result.stdout })
    local reasons = {}
    for call, reason in result.stderr:gmatch "cudalab: (%w+) failed with cudaError%a+: ([^.\n]*)" do
      reasons[#reasons + 1] = call .. ": " .. reason
    end
    assert.same({
      "cudaLaunchKernel: add(int*, int) has 2048 threads in a block, and the limit is 1024",
      "cudaLaunchKernel: add(int*, int) has an empty grid of (0, 1, 1)",
      "cudaLaunchKernel: add(int*, int) asks for 100000 bytes of dynamic shared memory, and may have 49152",
      "cudaMemcpy: its destination takes 512 bytes from byte 0 of an allocation of 256 bytes",
      "cudaMemcpy: its direction says that its destination is device memory, "
        .. "and it is not, or has been freed",
      "cudaMemcpyToSymbol: its symbol must be a __device__ or __constant__ variable itself, "
        .. "without & or quotes",
    }, reasons)
  end)

  it("orders what the legacy stream and a graph's edges order, and nothing else", function()
    assert.same({ 0, "3 cudaSuccess\n", "" }, outcome(run "blocking"))
    assert.same({ 0, "2 cudaSuccess\n", "" }, outcome(run "joined"))
    local per_thread = { "--option=--default-stream=per-thread", "--device=sim", SOURCE, "--", "blocking" }
    for _, result in ipairs { run "non-blocking", run "branches", process.cudalab(per_thread) } do
      assert.same({ 1, "-1 cudaErrorLaunchFailure\n" }, { result.status, result.stdout })
      assert.matches("race", result.stderr)
    end
  end)

  it("takes nodes into a capture, and prints its graph", function()
    local result = run "spliced"
    assert.same({ 0, "111 cudaSuccess\n" }, { result.status, result.stdout })
    assert.matches('^digraph dot {\n  0 %[label="add%(.*  0 %-> 1;.*  1 %-> 2;\n}', result.stderr)
  end)

  it("says that the host has used device memory, with or without protection keys", function()
    for way, report in pairs {
      read = "at byte 12 of an allocation of 256 bytes",
      write = "at byte 400000 of an allocation of 4194304 bytes",
    } do
      for _, result in ipairs { run(way), run(way, "no keys") } do
        assert.same({ 139, "1 cudaSuccess\n" }, { result.status, result.stdout })
        assert.matches("host code %a+ device memory, " .. report, result.stderr)
      end
    end
    assert.matches("call cudaFree instead", run("free").stderr)
    assert.same(
      { 139, "", "cudalab: simulated ended with a signal: Segmentation fault\n" },
      outcome(run "null")
    )
  end)

  it("estimates the time between events, and says so once", function()
    local result = run "timed"
    local large, small = result.stdout:match "^(%S+) cudaSuccess\n(%S+) cudaSuccess\n"
    assert.is_true(0.004 < tonumber(small) and tonumber(small) < tonumber(large) and tonumber(large) < 0.05)
    assert.matches("^cudalab: the times between events are the simulator's estimates[^\n]*\n$", result.stderr)
    result = run "hasty"
    assert.matches("^0.000000 cudaErrorNotReady\n", result.stdout)
    assert.matches("call cudaEventSynchronize first", result.stderr)
  end)

  it("names what it lacks before the program starts", function()
    local result = run_source(
      [[extern "C" int cufftPlan1d();
      int main(int count, char **) { return cudaIpcCloseMemHandle(&count) + cufftPlan1d(); }]],
      "-l",
      "cufft"
    )
    assert.same({ 125, "" }, { result.status, result.stdout })
    assert.matches(
      "needs a GPU: the simulator lacks cudaIpcCloseMemHandle, cufftPlan1d (libcufft)",
      result.stderr,
      1,
      true
    )
  end)

  it("says what device code lacks that spans files, or that launches kernels", function()
    local text = "__device__ void f(); __global__ void k() { f(); } int main() {}"
    assert.matches("add %-rdc=true", run_source(text).stderr)
    text = "__global__ void c() {} __global__ void k() { c<<<1, 1>>>(); } int main() { k<<<1, 1>>>(); }"
    assert.matches("lacks launches .* from a kernel", run_source(text, "--option=-rdc=true").stderr)
  end)

  it("links a library of the user's whose name starts like one of CUDA's", function()
    local folder <close> = process.temp_dir()
    local library = folder.path .. "/libcudahelpers.so"
    local helper = folder:write("helper.c", "int answer(void) { return 42; }")
    assert.equal(0, process.run({ "cc", "-shared", "-fPIC", "-o", library, helper }).status)
    local text = 'extern "C" int answer(); int main() { return answer(); }'
    assert.equal(42, run_source(text, "-l", library, "-l", "cudnn", "--option=-lcufft_static").status)
  end)

  it(
    "links relocatable files, with options before and after them, for the model of an architecture",
    function()
      local folder <close> = process.temp_dir()
      folder:write("base.h", "#define BASE 40")
      local first = folder:write(
        "first.cu",
        [[#include <cstdio>
      #include <base.h>
      __device__ int count = BASE;
      __device__ void step(int *p) { printf("first\n"); count += STEP; *p = 0; }]]
      )
      local second = folder:write(
        "second.cu",
        [[#include <cstdio>
      extern __device__ int count;
      __device__ void step(int *);
      __global__ void go(int *p) { step(p); printf("second %d %d\n", count, __CUDA_ARCH_LIST__); }
      int main() { int *p; cudaMalloc(&p, 4); go<<<1, 1>>>(p); go<<<1, 1>>>(p + 1); }]]
      )
      local words =
        { "-D", "STEP=2", "--arch", "sm_80", first, second, "-I", folder.path, "--option=-rdc=true" }
      local result = process.cudalab(tables.join(words, { "--device", "sim:a100" }))
      assert.same({ 1, "first\nsecond 42 800\nfirst\n" }, { result.status, result.stdout })
      assert.matches("at first.cu:4, .*out%-of%-bounds write", result.stderr)
    end
  )

  it("runs Thrust and CUB #long", function()
    local result = run_source [[
      #include <cub/device/device_scan.cuh>
      #include <thrust/device_vector.h>
      #include <thrust/sequence.h>
      #include <thrust/sort.h>
      int main() {
        thrust::device_vector<int> x(50000), y(50000);
        thrust::sequence(x.begin(), x.end(), 50000, -1);
        thrust::sort(x.begin(), x.end());
        size_t bytes = 0;
        cub::DeviceScan::InclusiveSum(nullptr, bytes, x.begin(), y.begin(), 50000);
        thrust::device_vector<char> room(bytes);
        cub::DeviceScan::InclusiveSum(room.data().get(), bytes, x.begin(), y.begin(), 50000);
        printf("%d %d %d\n", (int)x[9], (int)y[9], thrust::reduce(x.begin(), x.end()));
      }]]
    assert.same({ 0, "10 55 1250025000\n", "" }, outcome(result))
  end)

  it("refuses arguments without --, and a build's options for a command", function()
    assert.matches("5 is no source file; put %-%- before", process.cudalab({ SOURCE, "5" }).stderr)
    assert.matches("for a program that is built", process.cudalab({ "trace", "-DX", "--", "true" }).stderr)
  end)
end)

describe("a program on the simulator", function()
  local function load(command, ...)
    local folder <close> = process.temp_dir()
    local path = folder.path .. "/result.json"
    local result = process.cudalab(
      tables.join({ command, "--device", "sim", "-o", path, ... }, { SOURCE, "--", "phases" })
    )
    assert.same({ 0, "22 cudaSuccess\n" }, { result.status, result.stdout }, result.stderr)
    return lab.load(path), result.stderr
  end

  it("has a trace of estimates", function()
    local trace, text = load "trace"
    assert.same({ add = 7, scale = 1 }, support.counts(trace.kernels))
    assert.same({ ["pageable to device"] = 2, ["device to pageable"] = 1 }, support.counts(trace.copies))
    assert.same({ scaling = 1 }, support.counts(trace.ranges))
    assert.same({ true, false }, { trace.device.simulated, trace.partial })
    assert.is_nil(trace.duration)
    assert.is_true(trace.estimate > 300e-6 and trace.estimate < 0.1)
    assert.matches("all times are estimates.*next: cudalab profile %-k add %-%-device=sim ", text)
  end)

  it("is traced in windows", function()
    assert.same({ scale = 1 }, support.counts(load("trace", "--range", "scaling").kernels))
    assert.same({ add = 1 }, support.counts(load("trace", "--profiler").kernels))
    assert.matches("ended before the delay did", load("trace", "--delay", "100").notes[1])
  end)

  it("is profiled", function()
    local profile = load("profile", "-k", "scale")
    assert.same({ 1, 0 }, { #profile.kernels, #profile.skipped })
    assert.same({ 16, 1 }, { profile.kernels[1].counts.global_store_sectors, profile.kernels[1].launches })
  end)

  it("has a roofline and hot lines", function()
    local _ <close> = helpers.using "sim"
    local program = lab.program { file = SOURCE, args = { "quiet" } }
    assert.matches("estimate", tostring(lab.roofline(program)))
    assert.matches("hottest: simulated.cu:%d+", tostring(lab.hotspots(program)))
  end)

  it("is captured with its variables and stored pointers, and replays", function()
    local _ <close> = helpers.using "sim"
    local folder <close> = process.temp_dir()
    local path = folder.path .. "/run.capture"
    local result = process.cudalab { "capture", "--device", "sim", "-o", path, SOURCE, "--", "phases" }
    assert.equal(0, result.status, result.stderr)
    local list = lab.replay(path)
    assert.same({ 6, 1, 1 }, tables.pluck(list.kernels, "launches"))
    local scale = list[3]
    assert.same({ "scale", "exact" }, { scale.name, scale.proof })
    scale()
    assert.equal(21, scale.outputs[1]:view("int", 1)[1])
  end)

  it("has an estimate in place of a time, and a bug makes it a fault", function()
    local _ <close> = helpers.using "sim"
    local function variant(way)
      return { way, lab.program { file = SOURCE, args = { way } } }
    end
    local race = lab.compare { variants = { variant "threads", variant "blocking", variant "overrun" } }
    assert.same({ "blocking", "fault" }, { race.best.name, race.rows[3].status })
    assert.is_nil(race.best.time.median)
    assert.is_true(race.rows[1].time.estimate > 400 * 3e-6)
  end)
end)
