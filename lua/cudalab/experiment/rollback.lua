--- Undoes what a call changed in the variables and tables that a function can reach.

local core = require "cudalab.core"

local rollback = {}

local LIBRARY = debug.getinfo(1, "S").source:match "^(.*[/\\])experiment[/\\]" or "\0"
--- A larger table is data, and too slow to watch. The nearest values are saved first.
local LARGEST_TABLE, MOST_VALUES = 5000, 50000

--- Whether this is a function of the script's, and neither C nor cudalab's.
---@param value any
---@return boolean
function rollback.is_users(value)
  local info = type(value) == "function" and debug.getinfo(value, "S")
  return info and info.what ~= "C" and info.source:sub(1, #LIBRARY) ~= LIBRARY
end

---@param value table
---@return table? nil where it is too large
---@return integer count
local function entries_of(value)
  local entries, count = {}, 0
  for key, item in next, value do
    entries[key], count = item, count + 1
    if count > LARGEST_TABLE then
      return nil, 0
    end
  end
  return entries, count
end

---@param value function
---@return table
---@return integer count
local function upvalues_of(value)
  local upvalues, count = {}, debug.getinfo(value, "u").nups
  for index = 1, count do
    upvalues[index] = select(2, debug.getupvalue(value, index))
  end
  return upvalues, count
end

---@param value table
---@param entries table
local function restore_table(value, entries)
  for key in next, value do
    if entries[key] == nil then
      rawset(value, key, nil)
    end
  end
  for key, item in next, entries do
    rawset(value, key, item)
  end
end

--- Saves the state, and returns the function that puts it back, as often as it is called.
---@param root function
---@return fun()
function rollback.save(root)
  local saved, counts = { [package.loaded] = entries_of(package.loaded) }, {}
  local queue, seen, total = { root }, { [root] = true, [package.loaded] = true, [core] = true }, 0
  ---@cast queue any[]
  for _, value in ipairs(queue) do
    if core.describe(value) == "a table" then
      saved[value], counts[value] = entries_of(value)
    elseif rollback.is_users(value) then
      saved[value], counts[value] = upvalues_of(value)
    end
    total = total + (counts[value] or 0)
    for _, item in next, total < MOST_VALUES and saved[value] or {} do
      if (type(item) == "table" or type(item) == "function") and not seen[item] then
        queue[#queue + 1], seen[item] = item, true
      end
    end
  end
  return function()
    for value, content in next, saved do
      if type(value) == "table" then
        restore_table(value, content)
      else
        for index = 1, counts[value] do
          debug.setupvalue(value, index, content[index])
        end
      end
    end
  end
end

return rollback
