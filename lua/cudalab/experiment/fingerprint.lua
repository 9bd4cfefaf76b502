--- Digests of work, the same in every process for the same code, shape, arguments and data.

local Snapshot = require "cudalab.measure.snapshot"
local core = require "cudalab.core"
local rollback = require "cudalab.experiment.rollback"
local tables = require "cudalab.runtime.tables"

---@class cudalab.Fingerprints
---@field contents table<cudalab.Array, string> the digests of whole allocations
---@field maker function what makes the work
local Fingerprints = {}
Fingerprints.__index = Fingerprints

local CHUNK_BYTES = 1 << 24
local ADDRESS_BYTES = 8

--- One digest in the making.
---@class cudalab.Walk
---@field prints cudalab.Fingerprints
---@field words string[]
---@field seen table<any, integer>
---@field opaque? boolean it met something whose content it cannot see

---@type table<string, fun(walk: cudalab.Walk, value: any)> by what core.describe says
local VISITORS = {}

---@param walk cudalab.Walk
---@param value any
local function visit(walk, value)
  local words, kind = walk.words, type(value)
  if kind == "string" then
    words[#words + 1] = #value .. ":" .. value
  elseif kind == "number" then
    words[#words + 1] = math.type(value) == "integer" and ("<c1i8"):pack("i", value)
      or ("<c1d"):pack("f", value)
  elseif kind == "boolean" or kind == "nil" then
    words[#words + 1] = tostring(value)
  elseif walk.seen[value] then
    words[#words + 1] = "@" .. walk.seen[value]
  else
    local description = core.describe(value)
    words[#words + 1] = description
    walk.seen[value] = #words
    if VISITORS[description] and (not core.kind(value) or core.is_alive(value)) then
      VISITORS[description](walk, value)
    else
      walk.opaque = true
    end
  end
end

---@param root cudalab.Array
---@return string
local function digest_content(root)
  local bytes, digests = select(2, core.extent(root)), {}
  for offset = 0, bytes - 1, CHUNK_BYTES do
    local chunk = core.view(root, offset, math.min(CHUNK_BYTES, bytes - offset), "uint8_t")
    digests[#digests + 1] = core.digest(core.read_bytes(chunk))
  end
  return core.digest(table.concat(digests))
end

VISITORS["an array"] = function(walk, part)
  local address, _, root = core.extent(part)
  local contents = walk.prints.contents
  contents[root] = contents[root] or digest_content(root)
  visit(walk, { part.type, #part, part.memory, address - core.extent(root), contents[root], root })
end

--- Addresses differ from run to run, so each gives way to the arrays that start there, and so does a
--- texture's handle.
---@param walk cudalab.Walk
---@param packed string[]
---@param uses table<any, string> arrays and textures
local function visit_arguments(walk, packed, uses)
  local used, at_address = tables.sorted_keys(uses), {}
  table.sort(used, function(a, b)
    return (a.array or a).serial < (b.array or b).serial
  end)
  for _, part in ipairs(used) do
    local address = ("<i8"):pack(part.handle or (core.is_alive(part) and core.extent(part) or 0))
    at_address[address] = tables.join(at_address[address] or {}, { part })
  end
  for _, bytes in ipairs(packed) do
    for offset = 1, #bytes, ADDRESS_BYTES do
      local word = bytes:sub(offset, offset + ADDRESS_BYTES - 1)
      visit(walk, at_address[word] or word)
    end
  end
  for _, part in ipairs(used) do
    if not walk.seen[part] then -- it is reached through a pointer in memory
      visit(walk, part)
    end
  end
end

VISITORS["a launch"] = function(walk, launch)
  visit(walk, { launch.kernel, launch.grid, launch.block, launch.shared, launch.carveout })
  visit_arguments(walk, core.launch_arguments(launch), launch.uses)
end

VISITORS["a kernel"] = function(walk, kernel)
  visit(walk, { kernel.name, kernel.module })
end

VISITORS["a module"] = function(walk, module)
  visit(walk, { module.digest or core.digest(module.cubin .. module.ptx), module.symbols })
end

--- Which operation waits for which is known only to the driver, and to the code that captured them.
VISITORS["a graph"] = function(walk, graph)
  visit(walk, { graph.operations, walk.prints.maker })
end

VISITORS["a host function"] = function(walk, host)
  visit(walk, { host.name, host.digest or core.digest(host.code.bytes) })
end

VISITORS["a call"] = function(walk, call)
  visit(walk, { call.host, call.argv })
  visit_arguments(walk, call.packed, call.uses)
end

VISITORS["a texture"] = function(walk, texture)
  visit(walk, { texture.array, texture.sampling })
end

VISITORS["a stream"] = function() end

--- Keys that are objects come last: arrays by their age, and anything else in no order that would repeat.
VISITORS["a table"] = function(walk, value)
  local length, others, arrays = 0, {}, {}
  while rawget(value, length + 1) ~= nil do
    length = length + 1
    visit(walk, rawget(value, length))
  end
  for key in next, value do
    if core.kind(key) == "array" then
      arrays[#arrays + 1] = key
    elseif math.type(key) ~= "integer" or key < 1 or key > length then
      others[key] = true
    end
  end
  table.insert(walk.words, "named")
  table.sort(arrays, function(a, b)
    return a.serial < b.serial
  end)
  for _, key in ipairs(tables.join(tables.sorted_keys(others), arrays)) do
    visit(walk, key)
    visit(walk, rawget(value, key))
  end
  table.insert(walk.words, "end")
  visit(walk, getmetatable(value))
end

--- Its code, its upvalues, and the globals that the code names.
VISITORS["a function"] = function(walk, action)
  if not rollback.is_users(action) then
    return
  end
  local code = string.dump(action, true)
  visit(walk, code)
  for index = 1, debug.getinfo(action, "u").nups do
    local name, value = debug.getupvalue(action, index)
    for _, global in ipairs(name == "_ENV" and tables.sorted_keys(value) or {}) do
      -- A name is dumped behind its length.
      local dumped = type(global) == "string" and #global < 127 and string.char(0x80 | #global + 1) .. global
      if dumped and code:find(dumped, 1, true) and value[global] ~= package.loaded[global] then
        visit(walk, { global, value[global] })
      end
    end
    visit(walk, name ~= "_ENV" and value)
  end
end

---@param maker function
---@return cudalab.Fingerprints
function Fingerprints.new(maker)
  return setmetatable({ maker = maker, contents = setmetatable({}, { __mode = "k" }) }, Fingerprints)
end

--- The arrays must hold their saved inputs.
---@param value any
---@return string digest
---@return boolean whole whether all that decides the value's behaviour went into it
function Fingerprints:of(value)
  local walk = { prints = self, words = {}, seen = {} }
  visit(walk, value)
  return core.digest(table.concat(walk.words, "\0")), not walk.opaque
end

--- Says that the array is about to change.
---@param part cudalab.Array
function Fingerprints:forget(part)
  self.contents[Snapshot.root_of(part)] = nil
end

return Fingerprints
