--- What a program needs to run on the simulator: the runtime of src/runtime in place of CUDA's libraries.

local core = require "cudalab.core"
local errors = require "cudalab.base.errors"
local linking = require "cudalab.compile.linking"
local peaks = require "cudalab.analyze.peaks"
local tables = require "cudalab.base.tables"

local simulated = {}

--- As src/runtime/state.h has it.
local VARIABLE = "CUDALAB_RUNTIME"
local MOST_NAMED = 8
--- CUDA's libraries, which need a GPU, or for which the runtime stands in. Each may end in _static.
local LIBRARIES = tables.words [[
  cuda cudadevrt cudart cublas cublasLt cudnn cudnn_[%a_]+ cufft cufftw curand cusolver cusolverMg cusparse
  cusparseLt cutensor cutensorMg nccl npp[cs] nppi%a%a? nppidei nvjpeg
]]
local LINKING = { "-cudart=none", "-cudadevrt=none", "--no-compress" }
--- What nvcc links along with its own runtime, and programs therefore count on.
local SYSTEM_LIBRARIES = { "rt", "pthread", "dl" }

local RELEASE_CHECK = [[
#if __CUDACC_VER_MAJOR__ != %d
#error the simulator runs programs of CUDA %d, which cudalab was built with, and this nvcc is of another
#endif
]]

--- Where it is installed: beside the module.
---@return string
function simulated.runtime_path()
  return core.module_path():match "^.*/" .. "runtime.so"
end

---@param name string a library's, or its path
---@return boolean
local function needs_gpu(name)
  name = (name:match "/lib([^/.]*)[^/]*$" or name:match "^:?lib([^.]*)%." or name):gsub("_static.*$", "")
  return tables.find(LIBRARIES, function(pattern)
    return name:find("^" .. pattern .. "$")
  end) ~= nil
end

--- The objects keep their PTX, in plain text. CUDA's structs change with its major release.
---@param source cudalab.Unit
---@return string[] options
---@return string header
function simulated.compiling(source)
  local virtual, major = source.arch:gsub("^sm", "compute"), core.runtime_version // 1000
  return { ("-gencode=arch=%s,code=%s"):format(virtual, virtual), "--no-compress" },
    RELEASE_CHECK:format(major, major)
end

---@param options string[]
---@param libraries string[]
---@return string[] options
---@return string[] libraries
function simulated.linking(options, libraries)
  if not core.is_file(simulated.runtime_path()) then
    errors.raise_as(
      "forbidden",
      "the simulator's runtime %s is missing; install cudalab again",
      simulated.runtime_path()
    )
  end
  options = tables.filter(options, function(option)
    return not needs_gpu(option:match "^%-l(.*)" or "") and not option:find "^%-%-?cudart="
  end)
  libraries = tables.filter(libraries, function(library)
    return not needs_gpu(library)
  end)
  return tables.join(options, LINKING), tables.join(libraries, { simulated.runtime_path() }, SYSTEM_LIBRARIES)
end

--- Raises an error where a failed link lacks functions of CUDA or its libraries.
---@param path string
---@param diagnostics string
function simulated.explain_failure(path, diagnostics)
  local missing, libraries = {}, {}
  for symbol in diagnostics:gmatch "[Uu]ndefined reference to [`']([%w_]*)'" do
    local family = linking.cuda_family(symbol)
    if family and not symbol:find "^__cudaRegisterLinked" then
      missing[symbol:gsub("_pt[sd][sz]$", ""):gsub("_v%d+$", "")] = true
      libraries[#libraries + 1] = family[2] and "lib" .. family[2]
    end
  end
  local names = tables.sorted_keys(missing)
  if diagnostics:find "[`']__cudaCDP" then
    errors.raise_as(
      "compile_error",
      "%s needs a GPU: the simulator lacks launches and other calls of CUDA's runtime from a kernel",
      path
    )
  elseif names[1] then
    errors.raise_as(
      "compile_error",
      "%s needs a GPU: the simulator lacks %s%s%s",
      path,
      table.concat(tables.first(names, MOST_NAMED), ", "),
      #names > MOST_NAMED and (" and %d more"):format(#names - MOST_NAMED) or "",
      libraries[1] and (" (%s)"):format(table.concat(tables.sorted_keys(tables.set(libraries)), ", ")) or ""
    )
  end
end

--- The file that the runtime creates when it finds a bug.
---@param built cudalab.Program
---@return string
local function mark_of(built)
  return built.executable .. ".bug"
end

--- Before a run.
---@param built cudalab.Program
---@param env table<string, string|false> to add to
function simulated.prepare(built, env)
  local model = assert(built.model)
  local rates = peaks.theoretical(model.info)
  env[VARIABLE] = ("%d %.0f %.0f %.0f %s"):format(
    model.index,
    rates.fp16,
    rates.fp32,
    rates.fp64,
    mark_of(built)
  )
  os.remove(mark_of(built))
end

--- After it: a bug is a failure, even where the program has ignored the error.
---@param built cudalab.Program
---@param ending cudalab.Ending
function simulated.judge(built, ending)
  if ending.status == 0 and core.is_file(mark_of(built)) then
    ending.status = 1
  end
end

return simulated
