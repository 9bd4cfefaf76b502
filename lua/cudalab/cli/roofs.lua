--- `cudalab roofs`: the device's ceilings.

local command = require "cudalab.cli.command"
local lab = require "cudalab"

local parser =
  command.parser("roofs", "Show the device's ceilings: measured once, beside the theoretical ones.")
command.add_device(parser)
parser:flag("--refresh", "Measure them again.")
parser:option("-o --output", "Also save them, in the format of this extension."):argname("<file>"):count "*"

---@param given table
local function show(given)
  if given.device then
    lab.use(given.device)
  end
  local roofs = lab.roofs { refresh = given.refresh }
  print(roofs)
  for _, path in ipairs(given.output) do
    lab.save(roofs, path)
    print("wrote " .. path)
  end
end

return { main = command.main(parser, show) }
