local lab = require "cudalab"
local needs = require "spec.support.needs"
local process = require "spec.support.process"
local support = require "spec.program.support"

local function refuses(pattern, action, ...)
  local done, message = pcall(action, ...)
  assert(not done, "it was accepted")
  assert.matches(pattern, message)
end

local function shell(script, more)
  local given = more or {}
  table.move({ "sh", "-c", script }, 1, 3, 1, given)
  return lab.program(given)
end

describe("lab.program", function()
  it("runs with its environment, folder and input, and gives its status", function()
    local folder <close> = process.temp_dir()
    local given =
      { env = { A = "x y", N = 1.5, HOME = false }, cwd = folder.path, stdin = folder:write("in", "text") }
    assert.equal(7, shell('echo "$A,$N,${HOME-unset},$(cat)" >out; exit 7', given)())
    assert.equal("x y,1.5,unset,text\n", folder:read "out")
    assert.equal(128 + 9, shell "kill -9 $$"())
  end)

  it("is found on its own PATH, and no shell reads it", function()
    local folder <close> = process.temp_dir()
    process.run {
      "chmod",
      "+x",
      folder:write("bin/mine", "#!/bin/sh\nexit $#\n"),
      folder:write("bin/bare", "exit 0"),
    }
    local env = { PATH = "/nowhere:" .. folder.path .. "/bin" }
    assert.equal(3, lab.program { "mine", "a b", "*", 4, env = env }())
    refuses("cannot run 'bare': Exec format error", lab.program { "bare", env = env })
    refuses("cannot run 'mine': No such file", lab.program { "mine" })
  end)

  it("names what is wrong with its options", function()
    for pattern, given in pairs {
      ["takes the words of a command"] = "python train.py",
      ["either a command"] = {},
      ["either a command, as"] = { "a", file = "a.cu" },
      ["has no entry 2"] = { "a", [3] = "b" },
      ["holds a NUL"] = { "a\0" },
      ["must be a string"] = { "a", {} },
      ["did you mean 'cwd'"] = { "a", cdw = "." },
      ["no folder /nowhere"] = { "a", cwd = "/nowhere" },
      ["stdin is the path of a file"] = { "a", stdin = "some text" },
      ["'A=B' is no name"] = { "a", env = { ["A=B"] = "c" } },
      ["env.A must be text"] = { "a", env = { A = true } },
      ["'args' is for a program that is built"] = { "a", args = {} },
      ["empty list"] = { file = {} },
    } do
      refuses(pattern, lab.program, given)
    end
    refuses("a program goes to an instrument", lab.graph, lab.program { "true" })
    refuses("window of a program", lab.trace, print, { delay = 1 })
  end)

  it("stops the script too when a signal comes, but for Ctrl-C during a trace", function()
    local code = 'print((%s)(lab.program { "sh", "-c", "kill -%s $PPID; exec sleep 20" }).status)'
    local function run(action, signal)
      local result = process.cudalab { "-e", code:format(action, signal) }
      return { result.status, result.stdout }
    end
    assert.same({ 130, "" }, run("function(p) p() end", "INT"))
    assert.same({ 143, "" }, run("lab.time", "TERM"))
    assert.same({ 143, "" }, run("lab.trace", "TERM"))
    assert.same({ 0, "130\n" }, run("lab.trace", "INT"))
  end)

  local with_nvcc = needs.nvcc and it or pending
  with_nvcc("builds its files once, and again when a header changes", function()
    local folder <close> = process.temp_dir()
    folder:write("other/more.h", "#define MORE 10\n")
    local files = {
      folder:write(
        "main.cu",
        "int more(); __global__ void k() {}\nint main(int n, char **) { return n + BASE + more(); }"
      ),
      folder:write("other/more.cu", '#include "more.h"\nint more() { return MORE; }'),
    }
    local given = { file = files, defines = { BASE = 100 }, args = { "a", 2 } }
    assert.equal(113, lab.program(given)())
    local cached = 0
    local wait = require("cudalab.core").wait_compile
    require("cudalab.core").wait_compile = function(job)
      local output = wait(job)
      cached = cached + (output.cached and 1 or 0)
      return output
    end
    finally(function()
      require("cudalab.core").wait_compile = wait
    end)
    assert.same({ 113, 3 }, { lab.program(given)(), cached })
    folder:write("other/more.h", "#define MORE 20\n")
    assert.equal(123, lab.program(given)())
    refuses(
      "nothing defines more%(%)%. Name all of the program's source files",
      lab.program,
      { file = files[1], defines = given.defines }
    )
    refuses("has no main function", lab.program, { file = files[2] })
    given.link = { "absent" }
    refuses("cannot find %-labsent", lab.program, given)
  end)

  with_nvcc("compiles a .cpp file without CUDA's names, unless it has kernels", function()
    local folder <close> = process.temp_dir()
    local files = {
      folder:write(
        "main.cpp",
        "static unsigned umin(unsigned a, unsigned b) { return a + b; }\nint main() { return umin(2, 3); }"
      ),
      folder:write("kernel.cpp", "__global__ void k() {}"),
    }
    assert.equal(5, lab.program { file = files }())
  end)

  with_nvcc("links relocatable device code, and is traced from its files", function()
    local folder <close> = process.temp_dir()
    local files = {
      folder:write(
        "main.cu",
        "__device__ int f(); __global__ void k(int *p) { *p = f(); }\nint main() { return 5; }"
      ),
      folder:write("f.cu", "__device__ int f() { return 1; }"),
    }
    assert.equal(5, lab.program { file = files, options = { "-rdc=true" } }())
    folder:write("count.cu", "int main(int n, char **) { return n; }")
    assert.equal(3, process.cudalab({ "trace", "count.cu", "--", "a", "-b" }, { cwd = folder.path }).status)
  end)
end)

describe("programs that are timed", function()
  it("have a wall time without the agent, and their GPU time beside it", function()
    local printed = support.script [[
      local program = lab.program { guest, "gpu=0", "tick=10", "rest=20", "say=noise" }
      local time = lab.time(program, { samples = 6 })
      assert(time.min > 0.02 and time.samples == 6 and time.clock == "wall" and not time.cache)
      assert(math.abs(time.gpu_time - 10 * 1192e-9) < 1e-9)
      print(time)]]
    assert.matches("^Stand%-in GPU, whole process\n[^\n]*11%.9 µs on the GPU", printed)
    local folder <close> = process.temp_dir()
    local logging = shell('echo "${CUDA_INJECTION64_PATH:+traced}" >>log', { cwd = folder.path })
    local time =
      lab.time({ logging }, { samples = 6, setup = shell("printf . >>log", { cwd = folder.path }) })[1]
    assert.equal((".\n"):rep(7) .. ".traced\n", folder:read "log")
    assert.is_nil(time.gpu_time)
    assert.matches("no GPU time", table.concat(time.notes))
  end)

  it("get no GPU time from a partial trace", function()
    support.script [[
      local time = lab.time(lab.program { guest, "gpu=0", "tick=10", "_exit=0" }, { samples = 6 })
      assert(time.median and not time.gpu_time)]]
  end)

  it("are ranked, and one that fails or prints the wrong thing has no time", function()
    local printed = support.script [[
      local function build(...) return lab.program { guest, "gpu=0", ... } end
      local result = lab.compare {
        variants = {
          { "old", build("tick=20", "rest=150", "say=42") },
          { "new", build("tick=10", "say=42") },
          { "wrong", build "say=41" },
          { "broken", build("say=42", "exit=3") },
          { "absent", lab.program { "no-such-program" } },
        },
        check = function(_, output) return output == "42\n", "not 42" end,
        samples = 6,
      }
      assert(result.best.name == "new" and result.best.speedup > 1 and not result.ok)
      for _, row in ipairs(result.rows) do io.write(row.status, " ") end
      print(result)]]
    assert.matches("^ok ok wrong fault launch_error ", printed)
    assert.matches("GPU time\nold [^\n]* 23%.8 µs\nnew [^\n]* 11%.9 µs\n", printed)
    assert.matches("wrong: not 42.*ended with status 3", printed)
  end)

  it("refuse a failure, and what only other work has", function()
    local passing, failing = shell "exit 0", shell "echo oh no >&2; exit 2"
    refuses("ended with status 2: oh no", lab.time, failing)
    refuses("the baseline 'a' fails", lab.compare, { variants = { { "a", failing }, { "b", passing } } })
    refuses("only beside other programs", lab.time, { passing, print })
    refuses("'cache' does not apply", lab.time, passing, { cache = "warm" })
    refuses("wall clock", lab.time, passing, { clock = "device" })
    refuses("no arrays to compare", lab.compare, { variants = { a = passing }, check = {} })
  end)
end)
