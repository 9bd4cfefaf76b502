--- What was typed at the prompt, kept between runs in a file that only its owner can read.

local core = require "cudalab.core"
local errors = require "cudalab.cli.errors"

local KEPT_LINES = 1000
--- Of a larger file, only this much of the end is read.
local KEPT_BYTES = 1 << 20

---@param name string
---@return string?
local function variable(name)
  local value = os.getenv(name)
  return value ~= "" and value or nil
end

---@return string? path nil where no history is wanted
local function find_path()
  local own, state, home = variable "CUDALAB_HISTORY", variable "XDG_STATE_HOME", variable "HOME"
  if own then
    return own ~= "0" and own or nil
  end
  state = state or home and home .. "/.local/state"
  return state and state .. "/cudalab/history"
end

---@param path string
---@param mode string
---@param text string
local function write(path, mode, text)
  local file <close> = assert(io.open(path, mode))
  assert(file:write(text))
  assert(file:flush())
end

---@param path string
---@return string[] lines the newest, oldest first
---@return boolean overgrown whether the file holds far more
local function read_newest(path)
  local file <close> = assert(io.open(path, "rb"))
  local start = math.max(assert(file:seek "end") - KEPT_BYTES, 0)
  assert(file:seek("set", start))
  local lines = {}
  for line in (file:read(KEPT_BYTES) or ""):gmatch "[^\r\n]+" do
    lines[#lines + 1] = line
  end
  local first = math.max(#lines - KEPT_LINES + 1, start > 0 and 2 or 1) -- a cut falls inside a line
  return table.move(lines, first, #lines, 1, {}), start > 0 or #lines > 2 * KEPT_LINES
end

--- Gives the editor the lines of earlier runs, and cuts an overgrown file down to those.
---@param host cudalab.cli.Host
---@param path string
local function recall(host, path)
  host.make_private(path)
  local lines, overgrown = read_newest(path)
  for _, line in ipairs(lines) do
    host.add_history(line)
  end
  if overgrown then
    local target = core.real_path(path) or path
    local shorter = ("%s.%08x"):format(target, math.random(1 << 31))
    host.make_private(shorter)
    local written, problem = pcall(write, shorter, "w", table.concat(lines, "\n") .. "\n")
    if not (written and os.rename(shorter, target)) then
      os.remove(shorter)
      error(problem or "it cannot be replaced", 0)
    end
  end
end

--- Each line is appended as it is entered, so a crash loses none and several prompts can share the file.
---@param host cudalab.cli.Host
---@param path string
---@param line string
local function append(host, path, line)
  host.make_private(path)
  write(path, "a", line .. "\n")
end

--- A file that cannot be kept costs one warning, and the history then lasts for this run.
---@param host cudalab.cli.Host
---@return fun(line: string) remember
local function open(host)
  local path, last = find_path(), nil

  ---@param action function
  local function with_file(action, ...)
    if path then
      local done, problem = pcall(action, host, path, ...)
      if not done then
        local cause = tostring(problem):match "[^:]*$":gsub("^ ", "")
        errors.report(("warning: cannot keep the history in %s: %s"):format(path, cause))
        path = nil
      end
    end
  end

  with_file(recall)
  return function(line)
    if line:find "%S" and line ~= last then
      last = line
      host.add_history(line)
      with_file(append, line)
    end
  end
end

return { open = open }
