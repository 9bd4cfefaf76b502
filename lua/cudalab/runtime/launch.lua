--- Binds a kernel to a shape and arguments.

local arguments = require "cudalab.runtime.arguments"
local class = require "cudalab.runtime.class"
local core = require "cudalab.core"
local errors = require "cudalab.runtime.errors"
local options = require "cudalab.runtime.options"
local shape = require "cudalab.runtime.shape"
local tables = require "cudalab.runtime.tables"

local launch = {}

---@class cudalab.Launch: userdata, cudalab.Shape
---@field kernel cudalab.Kernel
---@field uses table<cudalab.Array, "read"|"write"> "write" where the parameter is not const
---@overload fun(stream?: cudalab.Stream)

local KEYS = { "grid", "threads", "block", "shared", "carveout", "args" }

---@param kernel cudalab.Kernel
---@param given table
---@return cudalab.Launch
function launch.bind(kernel, given)
  given = options.check(given, "bind", KEYS)
  if kernel.cooperative then -- in a plain launch it would trap, and take the GPU with it
    errors.raise_as(
      "launch_error",
      "%s synchronises its grid; launch it cooperatively, through lab.host",
      kernel.name
    )
  end
  local checked = shape.check(kernel, given) --[[@as table]]
  local packed, uses =
    arguments.pack(kernel, given.args, { device = kernel.module.device, memory = "device" })
  checked.symbol = kernel.symbol
  local bound = core.launch(kernel.module:load(), checked, packed, tables.sorted_keys(uses))
  local fields = core.fields(bound)
  fields.kernel, fields.uses = kernel, uses
  fields.grid, fields.block, fields.shared = checked.grid, checked.block, checked.shared
  fields.carveout = checked.carveout
  return bound
end

class.extend("launch", {}, function(self)
  return ("%s<<<%s, %s>>>"):format(self.kernel.name, shape.show(self.grid), shape.show(self.block))
end)

return launch
