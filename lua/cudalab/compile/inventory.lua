--- What a compiled module holds, read from the assembler's log and from the PTX.

local signature = require "cudalab.compile.signature"

local inventory = {}

---@class cudalab.Resources
---@field symbol string
---@field registers integer
---@field spill_bytes integer stored by one thread
---@field local_bytes integer one thread's stack frame
---@field shared_bytes integer static
---@field barriers integer
---@field max_threads? integer from __launch_bounds__

---@param text string
---@param pattern string
---@return integer
local function figure(text, pattern)
  return math.tointeger(text:match(pattern)) or 0
end

---@param ptx string
---@return table<string, integer>
local function launch_bounds(ptx)
  local bounds = {}
  for symbol, directives in ptx:gmatch "%.entry%s+([%w_$]+)%s*%b()([^{;]*)" do
    for size in (directives:match "%.maxntid%s+([%d, ]+)" or ""):gmatch "%d+" do
      bounds[symbol] = (bounds[symbol] or 1) * math.tointeger(size)
    end
  end
  return bounds
end

--- The kernels, by symbol.
---@param log string
---@param ptx string
---@return table<string, cudalab.Resources>
function inventory.kernels(log, ptx)
  local kernels, bounds = {}, launch_bounds(ptx)
  for symbol, report in log:gmatch "Compiling entry function '([^']+)'(.-Used [^\n]*)" do
    local usage = report:match "Used [^\n]*$"
    kernels[symbol] = {
      symbol = symbol,
      registers = figure(usage, "(%d+) registers"),
      barriers = figure(usage, "(%d+) barriers"),
      shared_bytes = figure(usage, "(%d+) bytes smem"),
      local_bytes = figure(report, "(%d+) bytes stack frame"),
      spill_bytes = figure(report, "(%d+) bytes spill stores"),
      max_threads = bounds[symbol],
    }
  end
  return kernels
end

--- The symbols of the `__device__` and `__constant__` variables, by the names that C++ gives them.
---@param ptx string
---@return table<string, string>
function inventory.variables(ptx)
  local variables = {}
  for declaration in ptx:gmatch "\n(%.[^\n=;(]*)" do
    local symbol = declaration:gsub("%[.*", ""):match "([%w_$]+)%s*$"
    local is_variable = declaration:find "%.global%s" or declaration:find "%.const%s"
    if is_variable and not symbol:find "%$" and not symbol:find "__cudalab" then
      variables[signature.readable(symbol)] = symbol
    end
  end
  return variables
end

--- How many halves one instruction of 16-bit arithmetic works on here: 2, 1, or 0 where there is none. The
--- hardware's counters cannot tell, and they also count moves and conversions that use the same opcodes.
---@param ptx string
---@return integer
function inventory.half_lanes(ptx)
  local lanes = 0
  for opcode, packed in ptx:gmatch "%f[%a](%a%a%a)%.[%a.]-f16(x?2?)%s" do
    if opcode == "add" or opcode == "sub" or opcode == "mul" or opcode == "fma" then
      lanes = math.max(lanes, packed == "x2" and 2 or 1)
    end
  end
  return lanes
end

return inventory
