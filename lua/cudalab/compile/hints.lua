--- What to do about the compile errors whose cure is an option of cudalab's.

local log = require "cudalab.compile.log"

local hints = {}

local FOLDERS = 'python -c "import sysconfig, torch.utils.cpp_extension as e; '
  .. "print(*e.include_paths(), sysconfig.get_path('include'))\""
local PYTORCH = "It includes PyTorch's headers. To study its kernels, put them in a file without those, or "
  .. "take their launches from the program with cudalab capture. To compile it as it is, pass the folders"
  .. " that "
  .. FOLDERS
  .. " prints, as include = { … } or each with -I."
local TORCH_HEADERS = { "torch/", "ATen/", "c10/", "pybind11/", "Python%.h" }

---@param diagnostics string
---@return boolean
local function lacks_pytorch(diagnostics)
  local line = log.line_with(diagnostics, ": No such file or directory")
    or log.line_with(diagnostics, "could not open source file")
    or log.line_with(diagnostics, "cannot open source file")
  for _, header in ipairs(line and TORCH_HEADERS or {}) do
    if assert(line):find('[ "]' .. header) then
      return true
    end
  end
  return false
end

---@param diagnostics string
---@param arch string
---@return string?
function hints.of(diagnostics, arch)
  if lacks_pytorch(diagnostics) then
    return PYTORCH
  elseif
    diagnostics:find("not supported on .target", 1, true) or diagnostics:find "_is_not_supported_before_SM"
  then
    return ("%s lacks that instruction. Name an architecture that has it with arch or --arch; "):format(arch)
      .. 'those that only one chip has need its letter, as in "sm_90a".'
  elseif diagnostics:find("Unresolved extern function", 1, true) then
    return "If another file of the program defines that __device__ function, add -rdc=true to the command "
      .. "or to options. Otherwise, #include its source."
  end
end

return hints
