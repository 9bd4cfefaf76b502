--- A translation unit: the user's source with all that decides how it compiles.

local core = require "cudalab.core"
local defines = require "cudalab.compile.defines"
local errors = require "cudalab.runtime.errors"
local options = require "cudalab.runtime.options"
local paths = require "cudalab.runtime.paths"
local signature = require "cudalab.compile.signature"
local tables = require "cudalab.runtime.tables"

local unit = {}

unit.KEYS = { "file", "source", "defines", "include", "options", "max_registers", "compiler", "arch" }

--- What a `source` string is called in errors and findings.
local INLINE_NAME = "(source)"
local MOST_LOG_LINES = 40

---@class cudalab.Unit
---@field path string
---@field source string
---@field defines cudalab.Defines
---@field options string[]
---@field arch string

---@param given table
---@return string path
---@return string source
local function read_source(given)
  options.typed(given.file, "file", "string")
  options.typed(given.source, "source", "string")
  if (given.file == nil) == (given.source == nil) then
    errors.raise "give either 'file', the path of a .cu file, or 'source', its text"
  end
  local path = paths.resolve(given.file or INLINE_NAME)
  local source = given.source or paths.read(path)
  if source:find("\0", 1, true) then
    errors.raise("%s holds NUL bytes, so it is not source text; save it as UTF-8", path)
  end
  return path, (source:gsub("^\xEF\xBB\xBF", ""))
end

---@param given table
---@return string[]
local function compiler_options(given)
  local list = { "-lineinfo" }
  for _, folder in ipairs(options.strings(given.include, "include")) do
    local path = paths.resolve(folder)
    list[#list + 1] = "-I"
      .. (core.real_path(path .. "/") or errors.raise("there is no include folder %s", path))
  end
  if given.max_registers then
    list[#list + 1] = "--maxrregcount=" .. options.whole(given.max_registers, "max_registers", 1)
  end
  return tables.join(list, options.strings(given.options, "options"))
end

---@param given table
---@param info cudalab.DeviceInfo
---@return cudalab.Unit
function unit.new(given, info)
  options.choice(given.compiler, "compiler", { "auto", "nvrtc" })
  local arch = options.typed(given.arch, "arch", "string") or info.arch
  if not arch:find "^sm_%d+%a?$" then
    errors.raise("arch names a real architecture, such as '%s'; got '%s'", info.arch, arch)
  end
  local path, source = read_source(given)
  return {
    path = path,
    source = source,
    defines = defines.prepare(given.defines),
    options = compiler_options(given),
    arch = arch,
  }
end

--- Starts compiling, with the kernels of these names instantiated.
---@param self cudalab.Unit
---@param names string[]
---@return cudalab.Job
function unit.start(self, names)
  local place = self.path:gsub('[\\"]', "\\%0"):gsub("\n", "\\n")
  return core.start_compile {
    source = table.concat {
      signature.PRELUDE,
      '#line 1 "<defines>"\n',
      self.defines.before,
      ('#line 1 "%s"\n'):format(place),
      self.source,
      '\n\n#line 1 "<end of file>"\n',
      self.defines.after,
    },
    path = self.path,
    arch = self.arch,
    options = self.options,
    expressions = tables.join(table.unpack(tables.map(names, signature.expressions))),
  }
end

--- The log with places as `file:line:`, and without the assembler's statistics.
---@param log string
---@return string
local function diagnostics(log)
  local lines = {}
  for line in log:gmatch "[^\r\n]+" do
    if
      not (
        line:find "^ptxas%s+info"
        or line:find "bytes stack frame"
        or line:find "^Remark:"
        or line:find "errors? detected"
      )
    then
      lines[#lines + 1] = line:gsub("^(%S.-)%((%d+)%): ", "%1:%2: ")
    end
  end
  return table.concat(lines, "\n")
end

---@class cudalab.Compiled: cudalab.CompilerOutput
---@field diagnostics string

---@param self cudalab.Unit
---@param job cudalab.Job
---@return cudalab.Compiled
function unit.wait(self, job)
  local output = core.wait_compile(job) --[[@as cudalab.Compiled]]
  output.diagnostics = diagnostics(output.log)
  defines.check_in_effect(self.defines, output.diagnostics, self.path)
  return output
end

--- Raises the compiler's errors.
---@param self cudalab.Unit
---@param output cudalab.Compiled
function unit.fail(self, output)
  local head = output.diagnostics:match("^" .. ("[^\n]*\n"):rep(MOST_LOG_LINES))
  errors.raise_as(
    "compile_error",
    "cannot compile %s:\n%s",
    self.path,
    head and head .. "..." or output.diagnostics
  )
end

return unit
