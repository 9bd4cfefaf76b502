-- A busted helper: where there is no GPU, specs tagged #gpu become pending, and their hooks do not run.

local busted = require "busted"
local process = require "spec.support.process"

local HOOKS = {
  "setup",
  "teardown",
  "lazy_setup",
  "lazy_teardown",
  "strict_setup",
  "strict_teardown",
  "before_each",
  "after_each",
}

-- A child asks, so that each spec meets the module and the driver as it would on its own.
local COUNT_GPUS = [[
  local count = 0
  for _, device in ipairs(lab.devices()) do count = count + (device.simulated and 0 or 1) end
  io.write(count)
]]

local gpus

local function has_gpu()
  if not gpus then
    local result = process.cudalab { "-e", COUNT_GPUS }
    gpus = assert(tonumber(result.stdout), "cannot list the devices: " .. result.stderr)
  end
  return gpus > 0
end

local function is_tagged(name)
  return type(name) == "string" and name:find "#gpu%f[^%w_]" ~= nil
end

-- Whether each open `describe` is tagged, itself or through one around it.
local blocks = {}

local function must_skip(name)
  return (blocks[#blocks] or is_tagged(name)) and not has_gpu()
end

busted.subscribe({ "describe", "start" }, function(block)
  blocks[#blocks + 1] = blocks[#blocks] or is_tagged(block.name)
  return nil, true
end)

busted.subscribe({ "describe", "end" }, function()
  blocks[#blocks] = nil
  return nil, true
end)

busted.subscribe({ "register", "it" }, function(name, body, ...)
  if must_skip(name) then
    busted.publish({ "register", "pending" }, name, body, ...)
    return nil, false
  end
  return nil, true
end, { priority = 1 })

for _, hook in ipairs(HOOKS) do
  busted.subscribe({ "register", hook }, function()
    return nil, not must_skip()
  end, { priority = 1 })
end
