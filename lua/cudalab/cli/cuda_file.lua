--- What the commands that take a CUDA file share: their options, and the list of the file's kernels.

local command = require "cudalab.cli.command"
local core = require "cudalab.core"
local declarations = require "cudalab.compile.declarations"
local errors = require "cudalab.base.errors"
local lab = require "cudalab"
local names = require "cudalab.compile.names"
local paths = require "cudalab.base.paths"
local tables = require "cudalab.base.tables"

local cuda_file = {}

--- How each option of a program's build is spelled.
-- stylua: ignore
local FLAGS = {
  { "device", "--device=" }, { "arch", "--arch=" }, { "define", "-D" }, { "include", "-I" },
  { "option", "--option=" }, { "link", "-l" },
}

--- The commonest words of an nvcc command line. Otherwise -lineinfo would name a library.
local NVCC_OPTIONS = tables.words [[-O%d -g -G -lineinfo -std=.+ -rdc=.+ -maxrregcount=.+ -use_fast_math
  -extended%-lambda -expt%-.+]]

--- One of nvcc's options as the parser knows it, and any other word as it is.
---@param word string
---@return string
local function respell(word)
  local is_nvccs = tables.find(NVCC_OPTIONS, function(pattern)
    return word:find("^%-?%" .. pattern .. "$") ~= nil
  end)
  return is_nvccs and "--option=" .. word or (word:gsub("^%-arch%f[=\0]", "--arch"))
end

---@param parser table
---@param is_program? boolean it has no choice of compiler
function cuda_file.add_compile_options(parser, is_program)
  parser.respell = respell
  parser:option("-D --define", "Define a macro."):argname("<name[=value]>"):count "*"
  parser:option("-I --include", "Search this folder for headers."):argname("<folder>"):count "*"
  parser:option("--option", "Give the compiler this: --option=--use_fast_math."):argname("<word>"):count "*"
  if not is_program then
    parser:option("--compiler", "auto, nvrtc or nvcc."):argname "<name>"
  end
  parser:option("--arch", "Compile for this architecture, such as sm_90a."):argname "<name>"
  command.add_device(parser)
end

---@param parser table
function cuda_file.add_link_option(parser)
  parser:option("-l --link", "Link the program with this library."):argname("<name>"):count "*"
end

---@param name string
---@param description string
---@param epilog? string
---@return table
function cuda_file.parser(name, description, epilog)
  local parser = command.parser(name, description, epilog)
  parser:argument("file", "A .cu, .ptx or .cubin file.")
  parser:option("-k --kernel", "Only this kernel; a template with its arguments."):argname("<name>"):count "*"
  cuda_file.add_compile_options(parser)
  return parser
end

--- On a command line, a relative path starts from the working folder.
---@param path string
---@return string
function cuda_file.absolute(path)
  return paths.resolve(paths.check(path):find "^/" and path or core.real_path "." .. "/" .. path)
end

--- Whether it is the device's own architecture, with or without a letter.
---@param arch string
---@param info cudalab.DeviceInfo
---@return boolean
function cuda_file.is_for(arch, info)
  return arch:match "^sm_%d+" == info.arch
end

---@param options table from the parser
function cuda_file.choose_device(options)
  if options.device then
    lab.use(options.device)
  elseif options.arch and not cuda_file.is_for(options.arch, lab.device()) then
    local model = tables.find(lab.devices(), function(info)
      return cuda_file.is_for(options.arch, info)
    end)
    lab.use((model or lab.device()).spec)
  end
end

--- What lab.compile is to be given for a file.
---@param options table from the parser
---@param file string
---@return table
function cuda_file.request(options, file)
  local request = {
    file = cuda_file.absolute(file),
    include = tables.map(options.include, cuda_file.absolute),
    options = options.option,
    compiler = options.compiler,
    arch = options.arch,
    defines = {},
  }
  for _, word in ipairs(options.define) do
    local name, value = word:match "^(.-)=(.*)$"
    request.defines[name or word] = value or "1"
  end
  return request
end

--- A GPU that `--device` names is the only one that the program sees.
---@param options table from the parser
---@param files string[]
---@param words string[] the program's arguments
---@return cudalab.Program
function cuda_file.program(options, files, words)
  local request = cuda_file.request(options, files[1])
  request.file, request.compiler = tables.map(files, cuda_file.absolute), nil
  request.args, request.link = words, options.link
  request.env = (options.device or ""):find "^gpu:" and { CUDA_VISIBLE_DEVICES = lab.device().id } or nil
  local built, flags = lab.program(request), {}
  for _, flag in ipairs(FLAGS) do
    local given = options[flag[1]]
    for _, value in ipairs(type(given) == "table" and given or { given }) do
      flags[#flags + 1] = flag[2] .. value
    end
  end
  built.flags = flags
  return built
end

--- Builds and runs a file's main, with its output on standard error. Nil and the reason where it fails, or
--- launches nothing that can be replayed.
---@param options table from the parser
---@param file string
---@param words string[] the program's arguments
---@param selection cudalab.CaptureOptions
---@return cudalab.Captures?
---@return string?
function cuda_file.capture(options, file, words, selection)
  local capture, program = require "cudalab.capture", cuda_file.program(options, { file }, words)
  local _ <close> = program.folder
  local list, problem = capture.try(program, selection, { output_to_errors = true })
  if not list then
    return nil, tostring(problem)
  elseif list.status ~= 0 then
    return nil, ("its main ended with status %d"):format(list.status)
  end
  local has_any, reason = errors.catch("failed", capture.unless_empty, list)
  return has_any and list or nil, not has_any and errors.without_place(reason) or nil
end

---@class cudalab.cli.CudaFile
---@field request table what lab.compile was given, but for the kernels
---@field module cudalab.Module
---@field kernels cudalab.Kernel[] in the order of their names
---@field declared cudalab.Declaration[]
---@field templates cudalab.Declaration[] those that nothing instantiates

---@param options table from the parser
---@return cudalab.cli.CudaFile
function cuda_file.compile(options)
  cuda_file.choose_device(options)
  local request = cuda_file.request(options, options.file)
  local given = tables.copy(request)
  given.kernels = options.kernel
  local module = lab.compile(given)
  local wanted = #options.kernel > 0 and options.kernel or tables.sorted_keys(names.of(module.resources))
  local declared = declarations.of(module.unit, module.headers)
  return {
    request = request,
    module = module,
    declared = declared,
    kernels = tables.map(wanted, function(name)
      return module:kernel(name)
    end),
    templates = #options.kernel == 0 and declarations.without_code(declared, module.resources) or {},
  }
end

--- What the source calls each parameter; nil where the text does not tell for certain.
---@param found cudalab.cli.CudaFile
---@param kernel cudalab.Kernel
---@return table<integer, string>
function cuda_file.parameter_names(found, kernel)
  local base, result = kernel.name:gsub("%s*[<(].*", ""):match "[%w_]*$", nil
  for _, declaration in ipairs(found.declared) do
    if declaration.name:match "[%w_]*$" == base and #declaration.parameters == #kernel.parameters then
      local first = result == nil
      result = result or {}
      for index, text in ipairs(declaration.parameters) do
        local name = text:gsub("%s*=.*", ""):gsub("%s*%b[]", ""):match "[%s*&>]([%a_][%w_]*)$"
        local is_name = name and not (core.element_type(name) or name == "const" or name:find "^__restrict")
        result[index] = is_name and (first or result[index] == name) and name or nil
      end
    end
  end
  return result or {}
end

return cuda_file
