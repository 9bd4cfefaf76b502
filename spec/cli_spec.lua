local lfs = require "lfs"
local process = require "spec.support.process"

local cudalab = process.cudalab

local function succeeds(stdout)
  return { status = 0, stdout = stdout, stderr = "" }
end

local function fails(stderr)
  return { status = 1, stdout = "", stderr = stderr }
end

-- Lua code that sends SIGINT to its own interpreter, from a shell that it does not wait for.
local SEND_SIGINT = [[sender = io.popen "kill -INT $PPID"]]

describe("the interpreter", function()
  local folder

  local function run_script(source, ...)
    folder:write("script.lua", source)
    return cudalab({ "script.lua", ... }, { cwd = folder.path, timeout = 20 })
  end

  before_each(function()
    folder = process.temp_dir()
  end)

  after_each(function()
    folder:remove()
  end)

  describe("runs a script", function()
    it("with its arguments in `...` and `arg`, options included", function()
      local result = run_script("print(arg[0], #arg, arg[2], ...)", "two words", "--help", "", "-e")
      assert.same(succeeds "script.lua\t4\t--help\ttwo words\t--help\t\t-e\n", result)
    end)

    it("with what came before it at the negative indices of `arg`", function()
      local script = folder:write("script.lua", "print(x, arg[-3], arg[-2], arg[-1])")
      assert.same(succeeds("1\t" .. process.interpreter .. "\t-e\tx=1\n"), cudalab { "-e", "x=1", script })
    end)

    it("whose name starts with a dash, after --", function()
      folder:write("-odd.lua", "print(...)")
      assert.same(succeeds "a\n", cudalab({ "--", "-odd.lua", "a" }, { cwd = folder.path }))
    end)

    it("through the subcommand `run`", function()
      assert.same(succeeds "a\n", cudalab { "run", folder:write("script.lua", "print(...)"), "a" })
    end)

    it("from standard input", function()
      assert.same(succeeds "-\ta\n", cudalab({ "-", "a" }, { stdin = "print(arg[0], ...)" }))
      assert.same(succeeds "2\n", cudalab({}, { stdin = "print(1 + 1)" }))
    end)

    it("with a byte order mark, a shebang and CRLF, and counts its lines right", function()
      local result = run_script "\xEF\xBB\xBF#!/usr/bin/env cudalab\r\nlocal a = 1\r\nerror 'here'\r\n"
      assert.same(fails "cudalab: script.lua:3: here\n", result)
    end)

    it("without the global `lab`", function()
      assert.same(succeeds "nil\n", run_script "print(lab)")
    end)

    it("and keeps the status that it exits with", function()
      assert.equal(7, run_script("os.exit(7)").status)
    end)

    it("and then its finalisers", function()
      assert.same(succeeds "gc\n", run_script "kept = setmetatable({}, { __gc = function() print 'gc' end })")
    end)
  end)

  describe("takes options:", function()
    it("-e, in order, with `lab`", function()
      local result = cudalab { "-e", "x = lab == require 'cudalab'", "-e", "", "-e", "-- note\nprint(x)" }
      assert.same(succeeds "true\n", result)
    end)

    it("--version", function()
      assert.same(
        succeeds(("cudalab %s (Lua 5.4)\n"):format(require("cudalab").version)),
        cudalab { "--version" }
      )
    end)

    it("--help", function()
      local result = cudalab { "--help" }
      assert.equal(0, result.status)
      assert.matches("^Usage: cudalab .*%-%-device <spec>", result.stdout)
    end)

    it("--device, which goes to lab.use before any code runs", function()
      local init = "package.loaded.cudalab = { use = print }"
      local driver = folder:write(
        "driver.lua",
        init
          .. [[

        local host = { call = xpcall, is_terminal = function() return false end }
        require("cudalab.cli").main(host, { [0] = "cudalab", "-e", "print 'code'", "--device", "sim:t4" })]]
      )
      assert.same(succeeds "sim:t4\ncode\n", cudalab { driver })
    end)

    it("--device, which refuses an unknown one", function()
      local result = cudalab { "--device", "abacus", "-e", "print 'ran'" }
      assert.same({ 1, "" }, { result.status, result.stdout })
      assert.matches("^cudalab: %-%-device: [^\n]*abacus[^\n]*\n$", result.stderr)
    end)

    it("no unknown one, and none without its value", function()
      local result = cudalab { "--devise", "sim" }
      assert.equal(2, result.status)
      assert.matches("^cudalab: unknown option '%-%-devise'\nDid you mean '%-%-device'", result.stderr)
      assert.matches("^cudalab: option '%-e' requires an argument", cudalab({ "-e" }).stderr)
    end)
  end)

  describe("finds modules", function()
    it("through a symbolic link on PATH, from another folder", function()
      assert(lfs.link(process.interpreter, folder.path .. "/linked", true))
      local options = { cwd = "/", env = { PATH = folder.path } }
      assert.same(succeeds "function\n", process.run({ "linked", "-e", "print(type(lab.use))" }, options))
    end)

    it("of its own ahead of any other copy", function()
      folder:write("cudalab.lua", "error 'the wrong copy'")
      folder:write("cudalab/core.so", "not a library")
      local env = {
        LUA_PATH_5_4 = folder.path .. "/?.lua;" .. package.path,
        LUA_CPATH_5_4 = folder.path .. "/?.so;" .. package.cpath,
      }
      local script = folder:write("script.lua", "print(type(require('cudalab').use))")
      assert.same(succeeds "function\n", cudalab({ script }, { env = env }))
    end)

    it("beside the script", function()
      folder:write("100% mine/near.lua", "return 'file'")
      folder:write("100% mine/nested/init.lua", "return 'folder'")
      local script = folder:write("100% mine/script.lua", "print((require 'near'), (require 'nested'))")
      assert.same(succeeds "file\tfolder\n", cudalab({ script }, { cwd = "/" }))
    end)

    it("written in C", function()
      assert.same(succeeds "/\n", cudalab({ "-e", "print(require('lfs').currentdir())" }, { cwd = "/" }))
    end)
  end)

  describe("reports", function()
    it("a missing script", function()
      local result = cudalab({ "absent.lua" }, { cwd = folder.path })
      assert.same(fails "cudalab: cannot open absent.lua: No such file or directory\n", result)
    end)

    it("a syntax error", function()
      assert.same(fails "cudalab: script.lua:1: unexpected symbol near '='\n", run_script "x = = 1")
    end)

    it("the user's frames of a nested error, and no others", function()
      local result = run_script "local function inner()\n  error 'deep'\nend\ninner()\n"
      local traceback = "\tscript.lua:2: in function 'inner'\n\tscript.lua:4: in main chunk\n"
      assert.same(fails("cudalab: script.lua:2: deep\nstack traceback:\n" .. traceback), result)
    end)

    it("the line of an error that names none", function()
      local expected =
        "cudalab: (error object is a table value)\nstack traceback:\n\tscript.lua:2: in main chunk\n"
      assert.same(fails(expected), run_script "\nerror {}")
    end)

    it("an error object through its __tostring", function()
      local result = run_script "error(setmetatable({}, { __tostring = function() return 'shown' end }))"
      assert.matches("^cudalab: shown\n", result.stderr)
    end)

    it("a stack overflow briefly", function()
      local result = run_script "local function f() return 1 + f() end f()"
      assert.equal(1, result.status)
      assert.matches("^cudalab: script.lua:1: stack overflow.*\n\t%.%.%.\n$", result.stderr)
      assert.is_true(#result.stderr < 1000)
    end)

    it("output that could not be written", function()
      for _, code in ipairs { "print 'lost'", "io.write 'lost' os.exit(0)" } do
        local result = process.run { "sh", "-c", '"$0" -e "$1" >/dev/full', process.interpreter, code }
        assert.same(fails "cudalab: cannot write to standard output\n", result)
      end
    end)
  end)

  describe("on SIGINT", function()
    it("exits with 130, keeps the output, and closes nothing", function()
      local result = run_script([[
        local guard <close> = setmetatable({}, { __close = print, __gc = print })
        io.write "before"
      ]] .. SEND_SIGINT .. " while true do end")
      assert.same({ 130, "before" }, { result.status, result.stdout })
      assert.matches("^cudalab: [^\n]*interrupted!\n", result.stderr)
    end)

    it("raises an error that a script can catch, and dies of the second", function()
      local result = run_script(([[
        print(select(2, pcall(function() %s while true do end end)):match "interrupted!$")
        %s while true do end
      ]]):format(SEND_SIGINT, SEND_SIGINT))
      assert.same({ status = 130, stdout = "interrupted!\n", stderr = "" }, result)
    end)

    it("is not fooled by an error that only says so", function()
      assert.equal(1, run_script("error 'interrupted!'").status)
    end)
  end)

  describe("has a prompt that", function()
    local function type_in(lines, ...)
      return cudalab({ "-i", ... }, { stdin = table.concat(lines, "\n"), timeout = 20 })
    end

    it("prints the values of expressions", function()
      assert.same(succeeds "3\tnil\nfunction\n", type_in { "x = 1", "", "x + 2, nil", "type(lab.use)" })
    end)

    it("reads on until an entry is whole", function()
      assert.same(succeeds "1\n2\n3\n", type_in { "for i = 1, 2 do", "print(i)", "end", "1 +", "2" })
    end)

    it("follows a script", function()
      assert.same(succeeds "5\n", type_in({ "x" }, folder:write("script.lua", "x = 5")))
    end)

    it("carries on after errors", function()
      local result = type_in { "error 'oops'", "x = = 1", "2", "if x then" }
      assert.same({ 0, "2\n" }, { result.status, result.stdout })
      assert.matches("^cudalab: stdin:1: oops\ncudalab: [^\n]*'='\ncudalab: [^\n]*<eof>\n$", result.stderr)
    end)

    it("carries on after each SIGINT", function()
      local spin = SEND_SIGINT .. " while true do end"
      local result = type_in { spin, spin, "'alive'" }
      assert.same({ 0, "alive\n" }, { result.status, result.stdout })
      assert.equal(2, select(2, result.stderr:gsub("interrupted!", "")))
    end)
  end)
end)
