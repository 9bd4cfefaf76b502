--- Values that no function wants, as source text, and the makers of hostile tables that this text calls.

local junk = {}

--- No string here is a path outside the working folder.
-- stylua: ignore
junk.SOURCES = {
  ["nil"] = { "nil" },
  boolean = { "true", "false" },
  number = {
    "0", "-0.0", "1", "-1", "2", "7", "0.5", "-2.5", "33.0", "255", "256", "1025", "65536", "1e-320",
    "2147483647", "2147483648", "4294967296", "4294967297", "-2147483649", "1 << 53", "1 << 62", "2 ^ 63",
    "2 ^ 64", "math.maxinteger", "math.mininteger", "1e308", "-1e308", "1 / 0", "-1 / 0", "0 / 0",
  },
  string = {
    '""', '" "', '"1"', '"x"', '"%"', '"%s%n"', '"["', '"(.-"',
    '"\\xff\\xfe"', '"two\\nlines"', '"µs"', '("long"):rep(2000)', '"."', '"no/such.json"',
    '"float"', '"device"', '"1/2"', '"a.npy"', '"a.json"',
  },
  nul = { '"\\0"', '"float\\0x"', '"sim\\0"', '"add\\0"', '"a\\0b.json"', '"0.jsonl\\0"', '"-G\\0"' },
  table = {
    "{}", "{ 1 }", "{ 1, 2, 3, 4 }", "{ 1, nil, 3 }", "{ [0] = 1 }", "{ [2] = 1 }", "{ [1 << 40] = 1 }",
    "{ [1.5] = 1 }", "{ [true] = 1 }", "{ [{}] = {} }", '{ "x" }', "{ false }", "{ {} }", "{ 0 / 0 }",
    "{ x = 1 }", '{ kind = "time" }', "{ bind = 1 }", "hostile.cycle()", "hostile.deep()",
  },
  ["function"] = { "function() end", "function() raise() end", "hostile.cycle", "type" },
  other = { "io.stdin", "coroutine.create(type)" },
}

--- Each makes the metatable for a table with these entries. `raise` is the script's own error.
local TRAPS = {}

function TRAPS.raising(_, raise)
  local function trap()
    raise()
  end
  local metatable = { __metatable = "locked" }
  for name in ("index newindex len pairs call tostring concat eq lt"):gmatch "%a+" do
    metatable["__" .. name] = trap
  end
  return metatable
end

function TRAPS.defaulting()
  return {
    __index = function()
      return 1
    end,
  }
end

function TRAPS.echoing()
  return {
    __index = function(self)
      return self
    end,
  }
end

for name, length in pairs { long = math.maxinteger, negative = -1, wordy = "three" } do
  TRAPS[name] = function()
    return {
      __len = function()
        return length
      end,
    }
  end
end

function TRAPS.named()
  return {
    __name = "Widget",
    __tostring = function()
      return "an impostor"
    end,
  }
end

function TRAPS.frozen(_, raise)
  return { __newindex = raise, __metatable = false }
end

junk.TRAPS = { "raising", "defaulting", "echoing", "long", "negative", "wordy", "named", "frozen" }

function junk.makers(raise)
  local hostile = {}
  for _, name in ipairs(junk.TRAPS) do
    hostile[name] = function(entries)
      return setmetatable(entries, TRAPS[name](entries, raise))
    end
  end
  function hostile.cycle()
    local cycle = {}
    cycle[1], cycle[2] = cycle, cycle
    return cycle
  end
  function hostile.deep()
    local deep = {}
    for _ = 1, 300 do
      deep = { deep }
    end
    return deep
  end
  return hostile
end

return junk
