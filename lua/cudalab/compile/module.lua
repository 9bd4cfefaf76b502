--- Modules: compiled source, with its kernels and variables.

local array = require "cudalab.runtime.array"
local class = require "cudalab.runtime.class"
local core = require "cudalab.core"
local defines = require "cudalab.compile.defines"
local devices = require "cudalab.runtime.devices"
local errors = require "cudalab.runtime.errors"
local inventory = require "cudalab.compile.inventory"
local kernel = require "cudalab.compile.kernel"
local options = require "cudalab.runtime.options"
local signature = require "cudalab.compile.signature"
local tables = require "cudalab.runtime.tables"
local unit = require "cudalab.compile.unit"

local module = {}

---@class cudalab.Module
---@field file string
---@field arch string
---@field ptx string
---@field cubin string
---@field log string the compiler's warnings
---@field cached boolean it came from the disk cache
---@field digest? string of all that decided the code
---@field device cudalab.Device
---@field unit cudalab.Unit
---@field resources table<string, cudalab.Resources>
---@field kernels table<string, cudalab.Kernel> those that have been asked for
---@field symbols table<string, cudalab.Array>
---@field image? cudalab.Image
---@field freed? boolean
local Module = {}

---@param resources table<string, cudalab.Resources>
---@return string[]
local function kernel_names(resources)
  local uses = {}
  for symbol in pairs(resources) do
    local name = signature.readable(symbol)
    uses[name] = (uses[name] or 0) + 1
  end
  local names = {}
  for symbol in pairs(resources) do
    names[signature.readable(symbol, uses[signature.readable(symbol)] > 1)] = true
  end
  return tables.sorted_keys(names)
end

--- Tells an error in the source from a name that means no kernel, by compiling the source alone.
---@param source cudalab.Unit
---@param names string[]
---@param output cudalab.Compiled
local function explain_failure(source, names, output)
  local place = output.diagnostics:match "([^\n]*): error" or ""
  local alone = place:find "__nv_name_map" and unit.wait(source, unit.start(source, {}))
  if not alone or not alone.compiled then
    unit.fail(source, alone or output)
    return
  end
  local culprit = names[1]
  for index = #names, 2, -1 do
    culprit = unit.wait(source, unit.start(source, { names[index] })).compiled and culprit or names[index]
  end
  local known = kernel_names(inventory.kernels(alone.log, alone.ptx))
  errors.raise(
    "%s has no one kernel named '%s' (%s). %s. A template needs its arguments, an overload its parameters",
    source.path,
    culprit,
    output.diagnostics:match ": error[^:]*: ([^\n]*)",
    #known > 0 and "It has: " .. table.concat(known, ", ") or "It instantiates none"
  )
end

---@param source cudalab.Unit
---@param names string[]
---@return cudalab.Compiled
local function compile(source, names)
  local output = unit.wait(source, unit.start(source, names))
  if not output.compiled then
    explain_failure(source, names, output)
  end
  return output
end

---@param self cudalab.Module
---@param names string[]
---@param lowered string
local function add_kernels(self, names, lowered)
  local next_line = lowered:gmatch "[^\n]+"
  for _, name in ipairs(names) do
    local resources = self.resources[next_line()]
    if not resources then
      errors.raise("this module has no code for '%s'; list it in lab.compile's kernels", name)
    end
    self.kernels[name] = kernel.new(self, name, resources, signature.parse(next_line()))
  end
end

---@param self cudalab.Module
local function check_alive(self)
  if self.freed then
    errors.raise "this module has been freed"
  end
end

--- Its code on the device, loaded when first needed.
---@return cudalab.Image
function Module:load()
  check_alive(self)
  self.image = self.image
    or core.load_module(self.device.session, self.cubin, self.ptx, self.unit.path, self.unit.source)
  return self.image
end

---@param name? string may be left out where the module has one kernel
---@return cudalab.Kernel
function Module:kernel(name)
  check_alive(self)
  if options.typed(name, "a kernel's name", "string") == nil then
    local known = kernel_names(self.resources)
    if #known == 0 then
      errors.raise("%s instantiates no kernel; name a template with its arguments", self.file)
    elseif #known > 1 then
      errors.raise("%s has %d kernels; name one of: %s", self.file, #known, table.concat(known, ", "))
    end
    name = known[1]
  end
  if not self.kernels[name] then
    add_kernels(self, { name }, compile(self.unit, { name }).lowered)
  end
  return self.kernels[name]
end

--- A `__device__` or `__constant__` variable, as an array.
---@param name string
---@param element_type string
---@return cudalab.Array
function Module:symbol(name, element_type)
  local variables = inventory.variables(self.ptx)
  if not variables[name] then
    local hint = errors.suggest(name, tables.sorted_keys(variables))
    errors.raise("%s has no __device__ or __constant__ variable %s%s", self.file, errors.show(name), hint)
  end
  local _, size = core.element_type(array.check_type(element_type))
  local image, root = self:load(), self.symbols[name]
  if not root then
    root = array.number(core.symbol(image, variables[name], "uint8_t"))
    self.symbols[name] = root
  end
  if #root % size ~= 0 then
    errors.raise("'%s' has %d bytes, which is no whole number of %s", name, #root, element_type)
  end
  return array.number(core.view(root, 0, #root // size, element_type))
end

function Module:free()
  self.freed = true
  if self.image then
    self.image:free()
  end
end

local metatable = class.new("module", Module --[[@as table]], function(self)
  return ("module %s for %s"):format(self.file, self.arch)
end)

---@param device cudalab.Device
---@param given table
---@param names string[]
---@return cudalab.Module
function module.build(device, given, names)
  local source = unit.new(given, device.info)
  local output = compile(source, names)
  local headers = {}
  for path in output.headers:gmatch "[^\0]+" do
    headers[#headers + 1] = path
  end
  defines.warn_of_unused(source.defines, tables.join({ source.source }, names), headers, source.path)
  local self = setmetatable({
    file = source.path,
    arch = source.arch,
    ptx = output.ptx,
    cubin = output.cubin,
    log = output.diagnostics,
    cached = output.cached,
    digest = output.digest,
    device = device,
    unit = source,
    resources = inventory.kernels(output.log, output.ptx),
    kernels = {},
    symbols = {},
  }, metatable)
  add_kernels(self, names, output.lowered)
  return self
end

---@param given table
---@return cudalab.Module
function module.compile(given)
  given = options.check(given, "lab.compile", unit.KEYS, { "kernels" })
  return module.build(devices.current(), given, options.strings(given.kernels, "kernels"))
end

--- One kernel, in a module of its own.
---@param given table
---@return cudalab.Kernel
function module.kernel(given)
  given = options.check(given, "lab.kernel", unit.KEYS, { "name" })
  local names = { options.typed(given.name, "name", "string") }
  local only = module.build(devices.current(), given, names):kernel(given.name)
  only.owns_module = true
  return only
end

return module
