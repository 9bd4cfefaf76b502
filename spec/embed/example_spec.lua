local process = require "spec.support.process"

local ENV = { PKG_CONFIG_PATH = process.build .. "/lib/pkgconfig" }

local function setting(name)
  return (process.read_file(process.build .. "/config.mk"):match("\n?%f[%u_]" .. name .. " := ([^\n]*)"))
end

local function lua_flags()
  return ("%s -Wl,-E %s -lm -ldl"):format(setting "LUA_CFLAGS", setting "LUA_LIBS")
end

local function succeed(command, folder)
  local result = process.run(command, { cwd = folder.path, env = ENV })
  assert(result.status == 0, result.stdout .. result.stderr)
  return result.stdout
end

local function build_example(folder)
  succeed({ "cp", "-r", process.root .. "/examples/embed/.", "." }, folder)
  local cuda = setting "TOOLKIT_CFLAGS" .. " " .. setting "DRIVER_LIBS"
  succeed({ "make", "-B", "CFLAGS=-Wall -Wextra -Werror", "LUA=" .. lua_flags(), "CUDA=" .. cuda }, folder)
end

describe("an application that is built with pkg-config", function()
  it("may be the example", function()
    local folder <close> = process.temp_dir()
    build_example(folder)
    assert.matches("libcudalab.so", succeed({ "readelf", "--dynamic", "embed" }, folder))
    assert.equal(
      require("cudalab").version .. "\n",
      succeed({ "pkg-config", "--modversion", "cudalab" }, folder)
    )
  end)

  it("may be the manual's, in C++", function()
    local folder <close> = process.temp_dir()
    local page = process.read_file "doc/embedding.md"
    folder:write("host.cpp", page:match "```cpp\n(.-)```")
    folder:write("job.lua", page:match "```lua\n(.-)```")
    local flags = "$(pkg-config --cflags --libs cudalab) " .. lua_flags()
    succeed({ "sh", "-c", "g++ -Wall -Werror -o host host.cpp " .. flags }, folder)
    assert.equal("4 sectors a request\n", succeed({ "./host" }, folder))
  end)

  it("tunes its own kernel in its own context, and runs the winner #gpu", function()
    local folder <close> = process.temp_dir()
    build_example(folder)
    local output = succeed({ "./embed" }, folder)
    assert.matches("outputs agree", output)
    assert.matches("taking %d+ threads a block and %d elements a thread, at %d+%.%d us", output)
    assert.matches("the winner gave 16777216 of 16777216 averages right", output)
  end)
end)
