local lfs = require "lfs"
local process = require "spec.support.process"

describe("cudalab example", function()
  local folder

  local function example(...)
    return process.cudalab({ "example", ... }, { cwd = folder.path })
  end

  local function files()
    return process.run({ "sh", "-c", "find . ! -type d | LC_ALL=C sort" }, { cwd = folder.path }).stdout
  end

  local function refusal(...)
    local result = example(...)
    assert.same({ 1, "" }, { result.status, result.stdout })
    return result.stderr
  end

  local names = {}
  for name in lfs.dir(process.root .. "/examples") do
    names[#names + 1] = name:match "^[%w_]+"
  end

  before_each(function()
    folder = process.temp_dir()
  end)

  after_each(function()
    folder:remove()
  end)

  it("lists every example, each with a sentence", function()
    local listing = example().stdout
    assert.matches("\ntranspose +What do bank conflicts cost%?\n", listing)
    for _, name in ipairs(names) do
      assert.matches("\n" .. name .. " +%u[^\n]+[.?]\n", listing)
    end
    assert.equal(#names + 1, select(2, listing:gsub("\n", "")))
  end)

  it("runs one on the device and with the arguments given", function()
    process.run { "sh", "-c", 'cd "$0" && cp -R bin lib share "$1"', process.build, folder.path }
    local probe = "-- Asks.\nprint(require('cudalab').device().name, arg[1], ...) os.exit(7)"
    folder:write("share/lua/5.4/cudalab-examples/examples/probe.lua", probe)
    local result =
      process.run { folder.path .. "/bin/cudalab", "example", "--device=sim:t4", "probe", "--", "a b", "-c" }
    assert.equal(7, result.status)
    assert.matches("T4[^\t]*\ta b\ta b\t%-c\n$", result.stdout)
  end)

  it("refuses to run a C program", function()
    assert.matches("embed is a C program; copy it out", refusal "embed")
  end)

  it("fails when the script does", function()
    assert.matches("abacus", refusal("--device", "abacus", "coalescing"))
  end)

  it("copies a script out, which then runs on the copied kernel", function()
    local wrote = "wrote my lab/a/hotspots.lua\nwrote my lab/a/kernels/row_sum.cu\n"
    assert.equal(wrote, example("hotspots.lua", "--copy", "my lab/a/").stdout)
    local script = folder.path .. "/my lab/a/hotspots.lua"
    assert.matches("hottest: row_sum.cu:10", process.cudalab({ script }, { cwd = "/" }).stdout)
    folder:write("my lab/a/kernels/row_sum.cu", "#error edited")
    assert.matches("edited", process.cudalab({ script }, { cwd = "/" }).stderr)
  end)

  it("copies every example into one folder, with each kernel that it names", function()
    for _, name in ipairs(names) do
      assert.equal("", example(name, "--copy", ".").stderr)
    end
    local copied, named = files(), 0
    for script in copied:gmatch "%./([%w_]+%.lua)\n" do
      local source = folder:read(script)
      assert.not_matches("../", source, 1, true)
      for kernel in source:gmatch "[%w_]+%.cu%f[%W]" do
        assert.equal(process.read_file("kernels/" .. kernel), folder:read("kernels/" .. kernel))
        named = named + 1
      end
    end
    assert.is_true(named >= #names - 1)
    assert.equal(". has these files already\n", example("roofline", "--copy", ".").stdout)
  end)

  it("writes nothing where a file of the user's is in the way", function()
    folder:write("transpose.lua", "mine")
    assert.matches("transpose.lua exists already and differs", refusal("transpose", "--copy", "."))
    assert.same({ "./transpose.lua\n", "mine" }, { files(), folder:read "transpose.lua" })
  end)

  it("does not write through a link", function()
    assert(lfs.link("elsewhere", folder.path .. "/transpose.lua", true))
    assert.matches("transpose.lua exists already", refusal("transpose", "--copy", "."))
    assert.equal("./transpose.lua\n", files())
  end)

  it("names a folder that it cannot make", function()
    folder:write("kernels", "mine")
    assert.matches("cannot make the folder ./kernels: File exists", refusal("transpose", "--copy", "."))
    assert.equal("./kernels\n", files())
  end)

  it("says what is wrong with its arguments", function()
    assert.equal("cudalab: there is no example 'transpos' (did you mean 'transpose'?)\n", refusal "transpos")
    assert.matches("there is no example", refusal "../examples/transpose")
    assert.matches("needs the name of an example", refusal("--copy", "."))
    assert.matches("'more' would go unused", refusal("transpose", "more", "--copy", "."))
    assert.matches("expected the path", refusal("transpose", "--copy", ""))
    assert.equal("", files())
  end)
end)
