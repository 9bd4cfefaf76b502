local lfs = require "lfs"
local process = require "spec.support.process"

local LUA = os.getenv "CUDALAB_SPEC_LUA"
local TOOLKIT = os.getenv "CUDALAB_SPEC_TOOLKIT"
local VERSION = require("cudalab").version
local WHERE = [[print(require("cudalab").version, package.searchpath("cudalab.core", package.cpath))]]

local function check(result)
  assert(result.status == 0, result.stdout .. result.stderr)
  return result.stdout
end

local function exists(path)
  return lfs.attributes(path) ~= nil
end

--- A copy of the sources, in a folder whose name needs quoting.
local function copy_checkout(folder)
  local checkout = folder.path .. "/a checkout"
  assert(lfs.mkdir(checkout))
  local command = { "cp", "-R" }
  for name in ("Makefile doc examples kernels lua rockspec src"):gmatch "%S+" do
    command[#command + 1] = name
  end
  command[#command + 1] = checkout
  check(process.run(command))
  return checkout
end

describe("make", function()
  local folder, checkout

  local function make(...)
    local command = { "make", "BUILD=build", "SETUP=check", "CFLAGS=-O0", "CUDA_HOME=" .. TOOLKIT, ... }
    return process.run(command, { cwd = checkout })
  end

  lazy_setup(function()
    folder = process.temp_dir()
    checkout = copy_checkout(folder)
    check(make())
  end)

  lazy_teardown(function()
    folder:remove()
  end)

  it("does nothing the second time", function()
    assert.not_matches("%f[%u]CC ", check(make()))
  end)

  it("installs a tree that works from anywhere, and uninstalls it", function()
    local prefix = folder.path .. "/Bob's prefix"
    check(make("install", "PREFIX=" .. prefix))
    local output = check(process.run({ prefix .. "/bin/cudalab", "-e", WHERE }, { cwd = "/" }))
    assert.equal(("%s\t%s/lib/lua/5.4/cudalab/core.so\n"):format(VERSION, prefix), output)

    check(make("uninstall", "PREFIX=" .. prefix))
    assert.equal("", check(process.run { "find", prefix, "-type", "f" }))
  end)

  it("takes a deleted Lua file out of the build", function()
    local source = process.write_file(checkout .. "/lua/cudalab/passing.lua", "")
    local built = checkout .. "/build/share/lua/5.4/cudalab/passing.lua"
    check(make())
    assert.is_true(exists(built))
    assert(os.remove(source))
    check(make())
    assert.is_false(exists(built))
  end)

  it("compiles again when the flags or the toolkit change", function()
    local object, other_toolkit = "build/obj/cli/main.o", folder.path .. "/other toolkit"
    assert(lfs.link(TOOLKIT, other_toolkit, true))
    assert.matches("CC src/cli/main.c", check(make(object, "CFLAGS=-O1")), 1, true)
    assert.not_matches("CC ", check(make(object, "CFLAGS=-O1")), 1, true)
    assert.matches(
      "CC src/cli/main.c",
      check(make(object, "CFLAGS=-O1", "CUDA_HOME=" .. other_toolkit)),
      1,
      true
    )
  end)

  it("names the package that is missing", function()
    local result = make "CC=no-such-compiler"
    assert.not_equal(0, result.status)
    assert.matches("cudalab: .*install .*gcc", result.stderr)
  end)

  it("refuses a LUA_INCDIR without Lua 5.4", function()
    folder:write("old/lua.h", "#define LUA_VERSION_NUM 501\n")
    local result = make("LUA_INCDIR=" .. folder.path .. "/old")
    assert.not_equal(0, result.status)
    assert.matches("cannot find Lua 5.4's headers", result.stderr, 1, true)
  end)
end)

describe("luarocks make", function()
  local folder, tree, core

  lazy_setup(function()
    folder = process.temp_dir()
    tree = folder.path .. "/tree"
    core = tree .. "/lib/lua/5.4/cudalab/core.so"
    local checkout = copy_checkout(folder)
    local command =
      { "luarocks", "--lua-version=5.4", "--tree=" .. tree, "make", "--deps-mode=none", "CFLAGS=-O0" }
    check(process.run(command, { cwd = checkout, env = { CUDA_HOME = TOOLKIT } }))
    check(process.run { "rm", "-r", checkout })
  end)

  lazy_teardown(function()
    folder:remove()
  end)

  it("gives stock Lua the module", function()
    local env = {
      LUA_PATH_5_4 = ("%s/share/lua/5.4/?.lua;%s/share/lua/5.4/?/init.lua;%s"):format(
        tree,
        tree,
        package.path
      ),
      LUA_CPATH_5_4 = ("%s/lib/lua/5.4/?.so;%s"):format(tree, package.cpath),
    }
    local where = WHERE .. [[ print((package.searchpath("cudalab", package.path)))]]
    local output = check(process.run({ LUA, "-e", where }, { cwd = "/", env = env }))
    assert.equal(("%s\t%s\n%s/share/lua/5.4/cudalab/init.lua\n"):format(VERSION, core, tree), output)
  end)

  it("gives an interpreter that finds the module and the other rocks of its tree", function()
    process.write_file(tree .. "/share/lua/5.4/neighbour.lua", "print 'neighbour'")
    local command = { tree .. "/bin/cudalab", "-e", WHERE, "-e", "require 'neighbour'" }
    assert.equal(("%s\t%s\nneighbour\n"):format(VERSION, core), check(process.run(command, { cwd = "/" })))
  end)
end)
