--- Builds a program from its files. Each object goes through the cache, and so does the link.

local core = require "cudalab.core"
local defines = require "cudalab.compile.defines"
local devices = require "cudalab.runtime.devices"
local errors = require "cudalab.base.errors"
local jobs = require "cudalab.compile.jobs"
local linking = require "cudalab.compile.linking"
local log = require "cudalab.compile.log"
local options = require "cudalab.base.options"
local simulated = require "cudalab.program.simulated"
local tables = require "cudalab.base.tables"
local unit = require "cudalab.compile.unit"

local build = {}

local PLAIN_EXTENSIONS = tables.set { "cpp", "cc", "cxx" }

---@param source cudalab.Unit
---@param is_simulated boolean
---@param is_plain boolean as C++ without CUDA
---@return cudalab.SharedJob
local function start(source, is_simulated, is_plain)
  local variation = { compiler = "object", options = linking.optimisation(source) }
  if is_plain then
    variation.options[#variation.options + 1], variation.is_plain = "-x=c++", true
  elseif is_simulated then
    local own, header = simulated.compiling(source)
    variation.options, variation.header = tables.join(variation.options, own), header
  end
  return unit.start(source, {}, variation)
end

--- As nvcc has it, by the file's name.
---@param source cudalab.Unit
---@return boolean
local function is_plain(source)
  return PLAIN_EXTENSIONS[source.path:match "%.(%a+)$"] ~= nil
end

--- A file that is named as plain C++, and does not compile so, may have kernels.
---@param sources cudalab.Unit[]
---@param is_simulated boolean
---@return string[] objects
local function compile(sources, is_simulated)
  local started = tables.map(sources, function(source)
    return start(source, is_simulated, is_plain(source))
  end)
  local outputs = tables.map(sources, function(source, index)
    local output = unit.wait(source, started[index])
    return (output.compiled or not is_plain(source)) and output
      or unit.wait(source, start(source, is_simulated, false))
  end)
  for index, output in ipairs(outputs) do
    if not output.compiled then
      unit.fail(sources[index], output)
    end
  end
  local headers = tables.join(table.unpack(tables.pluck(outputs, "header_paths")))
  defines.warn_of_unused(sources[1].defines, tables.pluck(sources, "source"), headers, sources[1].path)
  return tables.pluck(outputs, "object")
end

---@param first cudalab.Unit
---@param objects string[]
---@param libraries string[]
---@param is_simulated boolean
---@return string executable
local function link(first, objects, libraries, is_simulated)
  local words = first.options
  if is_simulated then
    words, libraries = simulated.linking(words, libraries)
  end
  local lines = tables.map(objects, function(object)
    return core.hexadecimal(object)
  end)
  local output = jobs.wait(jobs.start {
    compiler = "linker",
    source = table.concat(lines, "\n"),
    path = first.path,
    arch = first.arch,
    options = words,
    expressions = {},
    libraries = libraries,
  })
  if output.compiled then
    return output.library
  elseif output.log:find "undefined reference to `main'" then
    errors.raise_as("compile_error", "%s has no main function, so it is no program", first.path)
  elseif is_simulated then
    simulated.explain_failure(first.path, output.log)
  end
  linking.explain_failure(first.path, output.log, true)
  error(errors.raise_as("compile_error", "cannot link %s:\n%s", first.path, log.excerpt(output.log)))
end

---@param given table lab.program's options
---@return string[] files
---@return string executable its path
---@return cudalab.Scratch folder which keeps it
---@return cudalab.Device? model the simulated device that it is for
function build.run(given)
  local libraries, device = linking.libraries(given.link), devices.selected()
  local info = device.info
  local sources = tables.map(options.strings(given.file, "file"), function(file)
    local source = unit.new({
      file = file,
      defines = given.defines,
      include = given.include,
      options = given.options,
      arch = given.arch,
    }, info)
    return source.kind == "source" and source or errors.raise("%s is not C++ source", source.path)
  end)
  if #sources == 0 then
    errors.raise "file is an empty list"
  end
  local name = sources[1].path:match "([^/]+)%.[^/.]*$" or "program"
  local folder, path = core.scratch_folder {
    ["bin/" .. name] = link(sources[1], compile(sources, info.simulated), libraries, info.simulated),
  }
  core.make_executable(path .. "/bin/" .. name)
  return tables.pluck(sources, "path"), path .. "/bin/" .. name, folder, info.simulated and device or nil
end

return build
