local lfs = require "lfs"
local needs = require "spec.support.needs"
local process = require "spec.support.process"

describe("the kernel cache", function()
  local folder
  before_each(function()
    folder = process.temp_dir()
    folder:write("k.cu", '#include "outer.h"\n__global__ void k(int *out) { *out = VALUE + EXTRA; }')
    folder:write("include/outer.h", "#include <deep/inner.h>")
    folder:write("include/deep/inner.h", "#define VALUE 1")
    folder:write(
      "run.lua",
      [[
      local lab = require "cudalab"
      local out = lab.array("int", 1)
      local defines = { EXTRA = arg[1] or 0 }
      local kernel = lab.kernel { file = "k.cu", include = "include", defines = defines, options = arg[2] }
      kernel:bind { grid = 1, block = 1, args = { out } }()
      assert(kernel.registers > 0)
      io.write(out[1], kernel.module.cached and " cached" or " compiled")
    ]]
    )
  end)
  after_each(function()
    folder:remove()
  end)

  local function run(arguments, env)
    env = env or {}
    env.CUDALAB_CACHE, env.CUDALAB_DEVICE =
      env.CUDALAB_CACHE or folder.path .. "/cache", env.CUDALAB_DEVICE or "sim"
    local result = process.cudalab(
      { folder.path .. "/run.lua", table.unpack(arguments or {}) },
      { env = env }
    )
    assert.equal("", result.stderr)
    return result.stdout
  end

  it("serves a request again, and no other", function()
    assert.same({ "1 compiled", "1 cached" }, { run(), run() })
    assert.equal("6 compiled", run { "5" })
    assert.equal("1 compiled", run { "0", "--use_fast_math" })
    assert.equal("1 compiled", run({}, { CUDALAB_DEVICE = "sim:t4" }))
  end)

  it("sees a change to a nested header, and a new header that hides an old one", function()
    run()
    folder:write("include/deep/inner.h", "#define VALUE 2")
    assert.equal("2 compiled", run())
    folder:write("outer.h", "#define VALUE 3")
    assert.equal("3 compiled", run())
  end)

  describe("where a macro names a header", function()
    before_each(function()
      folder:write("include/outer.h", '#define NAME "deep/inner.h"\n#include NAME')
    end)

    it("serves it again, until that header changes or another hides it", function()
      folder:write("include/outer.h", "#include <sub/middle.h>")
      folder:write("include/sub/middle.h", '#define NAME "deep/inner.h"\n#include NAME')
      assert.same({ "1 compiled", "1 cached" }, { run(), run() })
      folder:write("include/deep/inner.h", '#define OTHER "an other.h"\n#include OTHER')
      folder:write("include/an other.h", "#define VALUE 2")
      assert.same({ "2 compiled", "2 cached" }, { run(), run() })
      folder:write("include/deep/an other.h", "#define VALUE 3")
      assert.equal("3 compiled", run())
      folder:write("include/sub/deep/inner.h", "#define VALUE 4")
      assert.equal("4 compiled", run())
    end)

    it("keeps nothing where a macro only asks for one", function()
      folder:write("include/outer.h", '#define NAME "no.h"\n#define VALUE 1\n#if __has_include(NAME)\n#endif')
      assert.same({ "1 compiled", "1 compiled" }, { run(), run() })
    end)

    it("follows a macro that wraps __has_include", function()
      folder:write(
        "include/deep/inner.h",
        "#define MY_HAS_INCLUDE(x) __has_include(x)\n"
          .. "#if MY_HAS_INCLUDE(<new.h>)\n#define VALUE 2\n#else\n#define VALUE 1\n#endif"
      )
      assert.same({ "1 compiled", "1 cached" }, { run(), run() })
      folder:write("include/new.h", "")
      assert.equal("2 compiled", run())
    end)

    local with_nvcc = needs.nvcc and it or pending
    with_nvcc("serves a program again, unless the header was saved while nvcc ran", function()
      folder:write("main.cpp", '#include "outer.h"\nint main() { return VALUE; }')
      local script = [[#!/bin/sh
        "%s" "$@" || exit
        cd "%s"
        case "$*" in *.cu*) echo >>runs; [ ! -f next.h ] || mv next.h include/deep/inner.h;; esac
      ]]
      local nvcc = folder:write("nvcc", script:format(needs.nvcc, folder.path))
      assert.equal(0, process.run({ "chmod", "+x", nvcc }).status)
      local function status()
        return process.cudalab(
          { "--device", "sim", folder.path .. "/main.cpp", "-I", folder.path .. "/include" },
          { env = { CUDALAB_CACHE = folder.path .. "/cache", CUDALAB_NVCC = nvcc } }
        ).status
      end
      folder:write("next.h", "#define VALUE 2")
      assert.same({ 1, 2, 2 }, { status(), status(), status() })
      assert.equal("\n\n", folder:read "runs")
    end)
  end)

  it("compiles again where an entry is damaged", function()
    run()
    for name in lfs.dir(folder.path .. "/cache/kernels") do
      if not name:find "^%." then
        local content = folder:read("cache/kernels/" .. name)
        folder:write("cache/kernels/" .. name, content:sub(1, 200) .. "damage" .. content:sub(207))
      end
    end
    assert.same({ "1 compiled", "1 cached" }, { run(), run() })
  end)

  it("compiles again where an entry is cut short", function()
    run()
    for _, bytes in ipairs { "-1", "40", "0" } do
      process.run { "sh", "-c", 'truncate -s "$0" "$1"/cache/kernels/*', bytes, folder.path }
      assert.equal("1 compiled", run())
    end
    assert.equal("1 cached", run())
  end)

  local as_root = process.run({ "id", "-u" }).stdout == "0\n" and it or pending
  as_root("takes no entry, and uses no folder, of another user", function()
    run()
    assert.equal(0, process.run({ "sh", "-c", 'chown 1 "$0"/cache/kernels/*', folder.path }).status)
    assert.same({ "1 compiled", "1 cached" }, { run(), run() })
    assert.equal(0, process.run({ "chown", "1", folder.path .. "/cache/kernels" }).status)
    assert.same({ "1 compiled", "1 compiled" }, { run(), run() })
  end)

  it("is closed to other users", function()
    local kernels = folder.path .. "/cache/kernels"
    folder:write("cache/kernels/notes", "")
    assert.equal(0, process.run({ "chmod", "777", kernels }).status)
    run()
    assert.equal("rwx------", lfs.attributes(kernels, "permissions"))
  end)

  it("drops the least recently used beyond its limit, and nothing that is not its own", function()
    local kernels, limit = folder.path .. "/cache/kernels/", { CUDALAB_CACHE_MB = 1 }
    run()
    for name in lfs.dir(kernels) do
      lfs.touch(kernels .. name, 1000)
    end
    local old, recent, other = ("a"):rep(32), ("b"):rep(32), "notes.txt"
    for age, name in ipairs { other, old, recent } do
      lfs.touch(folder:write("cache/kernels/" .. name, ("x"):rep(600000)), 1000 + age)
    end
    assert.same(
      { "1 cached", "6 compiled", "1 cached" },
      { run({}, limit), run({ "5" }, limit), run({}, limit) }
    )
    assert.is_nil((lfs.attributes(kernels .. old)))
    assert.same(
      { 600000, 600000 },
      { lfs.attributes(kernels .. recent, "size"), lfs.attributes(kernels .. other, "size") }
    )
  end)

  it("serves processes that fill it at the same time", function()
    local env = { CUDALAB_CACHE = folder.path .. "/cache", CUDALAB_DEVICE = "sim" }
    local script = 'for i in 1 2 3 4; do "$0" "$1" | cut -c1 & done; wait'
    local result = process.run(
      { "sh", "-c", script, process.interpreter, folder.path .. "/run.lua" },
      { env = env }
    )
    assert.same({ ("1\n"):rep(4), "", "1 cached" }, { result.stdout, result.stderr, run() })
  end)

  it("may be turned off, or impossible to write", function()
    for _, setting in ipairs { "0", folder.path .. "/k.cu/cache" } do
      assert.same(
        { "1 compiled", "1 compiled" },
        { run({}, { CUDALAB_CACHE = setting }), run({}, { CUDALAB_CACHE = setting }) }
      )
    end
  end)
end)
