--- What the builds of host code share: its libraries, its optimisation, and what a failed link lacks.

local core = require "cudalab.core"
local errors = require "cudalab.base.errors"
local options = require "cudalab.base.options"
local paths = require "cudalab.base.paths"
local tables = require "cudalab.base.tables"

local linking = {}

--- How the functions of each library start. A function that can reach none of them runs on the CPU alone.
-- stylua: ignore
local CUDA_FUNCTIONS = {
  { "^_*cuda%u" }, { "^cu%u", "cuda" }, { "^cublasLt", "cublasLt" }, { "^cublas", "cublas" },
  { "^cudnn", "cudnn" }, { "^cufft", "cufft" }, { "^curand", "curand" }, { "^cusolver", "cusolver" },
  { "^cusparse", "cusparse" }, { "^cutensor", "cutensor" }, { "^nccl", "nccl" }, { "^npp" },
  { "^nvjpeg", "nvjpeg" },
}

---@param symbol string
---@return string[]? the pattern and the library
function linking.cuda_family(symbol)
  return tables.find(CUDA_FUNCTIONS, function(family)
    return symbol:find(family[1])
  end)
end

---@param given any
---@return string[]
function linking.libraries(given)
  return tables.map(options.strings(given, "link"), function(library)
    if not (library:find "/" or library:find "%.a$" or library:find "%.so[.%d]*$") then
      return (library:gsub("^%-l", ""))
    end
    local path = paths.resolve(library)
    return core.is_file(path) and path or errors.raise("there is no library %s", path)
  end)
end

--- Raises an error where the linker missed symbols.
---@param path string
---@param diagnostics string
---@param is_program? boolean it may have more files, and a command line
function linking.explain_failure(path, diagnostics, is_program)
  local missing, libraries = {}, {}
  for symbol in diagnostics:gmatch "undefined reference to `([^\n]*)'" do
    missing[symbol] = true
    libraries[#libraries + 1] = (linking.cuda_family(symbol) or {})[2]
  end
  if not next(missing) then
    return
  end
  local names, advice =
    tables.sorted_keys(tables.set(libraries)), "Name its library in link, or #include its source"
  if names[1] then
    advice = ('Add to link: { "%s" }'):format(table.concat(names, '", "'))
    advice = is_program and ("%s, or to the command: -l %s"):format(advice, table.concat(names, " -l "))
      or advice
  elseif is_program then
    advice = "Name all of the program's source files, and each library with -l or in link"
  end
  errors.raise_as(
    "compile_error",
    "cannot link %s: nothing defines %s. %s",
    path,
    table.concat(tables.first(tables.sorted_keys(missing), 8), ", "),
    advice
  )
end

--- The option that optimises host code, unless the user has chosen one.
---@param source cudalab.Unit
---@return string[]
function linking.optimisation(source)
  local words = " " .. table.concat(source.options, " ")
  local optimised = words:find " %-O%d?%f[%W]"
    or words:find " %-%-optimize"
    or words:find "compiler[%a-]*[= ]%S*%-O"
  return { not optimised and "-O2" or nil }
end

return linking
