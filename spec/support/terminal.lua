--- The interpreter on a terminal, as a person meets it.
---
---     local session <close> = terminal.start { HOME = folder.path }
---     assert.matches("\n3\n", session:enter "1 + 2\r")

local process = require "spec.support.process"

local pty = assert(package.loadlib(process.build .. "/spec/pty.so", "luaopen_pty"))()

local PATIENCE = 60

local Session = {}
Session.__index = Session

--- What is printed until the pattern matches, without carriage returns and escape sequences.
---@param pattern string
---@return string
function Session:expect(pattern)
  local raw, text = "", ""
  while not text:find(pattern) do
    raw = raw .. (pty.read(self.descriptor, PATIENCE) or error(("no %q in %q"):format(pattern, raw), 2))
    text = raw:gsub("\27%[[%d;?]*[%a@]", ""):gsub("\r", "")
  end
  return text
end

--- Waits for the interpreter to sleep: libedit prints its prompt before it is ready for control keys.
---@param keys string
function Session:type(keys)
  local deadline = os.time() + PATIENCE
  repeat
  until process.read_file("/proc/" .. self.pid .. "/stat"):find "%) [SZ] " or os.time() > deadline
  pty.write(self.descriptor, keys)
end

--- Types Ctrl-C into a running entry, and returns what is printed up to the next prompt.
---@return string
function Session:interrupt()
  pty.write(self.descriptor, "\3")
  return self:expect "\n> $"
end

--- Types, and returns what is printed up to the next prompt.
---@param keys string
---@return string
function Session:enter(keys)
  self:type(keys)
  return self:expect "\n>>? $"
end

--- Hangs up.
---@return integer status
function Session:close()
  self.status = self.status or pty.close(self.descriptor, self.pid)
  return self.status
end
Session.__close = Session.close

--- Types Ctrl-D, and waits for the end.
---@return integer status
function Session:leave()
  self:type "\4"
  repeat
  until not pty.read(self.descriptor, PATIENCE)
  return self:close()
end

--- Waits for the first prompt; what came before it is in `greeting`.
---@param env table<string, string> what to add to the environment
local function start(env)
  local words = { "exec env -u XDG_STATE_HOME -u CUDALAB_HISTORY INPUTRC=/dev/null TERM=xterm" }
  for name, value in pairs(env) do
    words[#words + 1] = process.quote(name .. "=" .. value)
  end
  local session = setmetatable({}, Session)
  session.descriptor, session.pid =
    pty.spawn(table.concat(words, " ") .. " " .. process.quote(process.interpreter))
  session.greeting = session:expect "\n> $"
  return session
end

return { start = start }
