--- Turns an error into what the user reads.

local MAX_FRAMES = 10
--- Looking up a level costs as much as its depth, and an overflowed stack is very deep.
local MAX_LEVELS = 200
local OWN_SOURCES = debug.getinfo(1, "S").source:match "^(.*/)cli/"

---@param value any
---@return string
local function message_of(value)
  if type(value) == "string" or type(value) == "number" then
    return tostring(value)
  end
  local metatable = debug.getmetatable(value)
  if metatable and metatable.__tostring then
    return tostring(value)
  end
  return ("(error object is a %s value)"):format(type(value))
end

---@param frame debuginfo
---@return string
local function function_name(frame)
  if frame.what == "main" then
    return "main chunk"
  elseif frame.name and frame.name ~= "?" then
    return ("function '%s'"):format(frame.name)
  end
  return ("the function at line %d"):format(frame.linedefined)
end

--- The calls on the stack that are neither C's nor cudalab's, innermost first.
---@return string[]
local function user_frames()
  local frames = {}
  for level = 1, MAX_LEVELS do
    local frame = debug.getinfo(level, "Sln")
    if not frame then
      break
    elseif frame.what ~= "C" and frame.source:sub(1, #OWN_SOURCES) ~= OWN_SOURCES then
      if #frames == MAX_FRAMES then
        frames[#frames + 1] = "..."
        break
      end
      frames[#frames + 1] = ("%s:%d: in %s"):format(frame.short_src, frame.currentline, function_name(frame))
    end
  end
  return frames
end

--- A message handler. It adds the user's frames, unless the message already names the only one.
---@param value any
---@return string
local function describe(value)
  local message, frames = message_of(value), user_frames()
  if #frames == 0 or (#frames == 1 and message:find(frames[1]:match "^(.*:%d+:) in ", 1, true)) then
    return message
  end
  return message .. "\nstack traceback:\n\t" .. table.concat(frames, "\n\t")
end

---@param message string
local function report(message)
  io.stdout:flush()
  io.stderr:write("cudalab: ", message, "\n")
end

--- A message handler that leaves on Ctrl-C before the stack unwinds: closing a variable may wait for the GPU.
---@param host cudalab.cli.Host
---@return fun(value: any, signalled: boolean): string
local function batch_handler(host)
  return function(value, signalled)
    local description = describe(value)
    if signalled and type(value) == "string" and value:find "interrupted!$" then
      report(description)
      host.exit_interrupted()
    end
    return description
  end
end

return { describe = describe, report = report, batch_handler = batch_handler }
