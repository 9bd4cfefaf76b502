--- lab.save

local core = require "cudalab.core"
local errors = require "cudalab.runtime.errors"
local tables = require "cudalab.runtime.tables"

local save = {}

--- Each module exports `write(result, write)`.
local FORMATS = {
  { extension = ".trace.json", kind = "trace", module = "cudalab.report.perfetto" },
}

--- Writes beside the file and then renames, so that a failure leaves the old one whole.
---@param path string
---@param produce fun(write: fun(text: string))
local function replace(path, produce)
  local draft = ("%s.%d.tmp"):format(path, core.trace_clock())
  local function check(done, problem)
    return done or errors.raise("cannot write %s: %s", path, (problem:gsub("^.*: ", "")))
  end
  local file = check(io.open(draft, "wb"))
  local _ <close> = tables.on_close(function(failure)
    if failure then
      pcall(file.close, file)
      os.remove(draft)
    end
  end)
  produce(function(text)
    check(file:write(text))
  end)
  check(file:close())
  check(os.rename(draft, path))
end

---@param result cudalab.Result
---@param path string
function save.run(result, path)
  if type(result) ~= "table" or type(path) ~= "string" then
    errors.raise("lab.save takes a result and a path, got %s and %s", errors.show(result), errors.show(path))
  end
  for _, format in ipairs(FORMATS) do
    if path:sub(-#format.extension):lower() == format.extension and result.kind == format.kind then
      return replace(path, function(write)
        require(format.module).write(result, write)
      end)
    end
  end
  local known = tables.map(FORMATS, function(format)
    return ("a %s as %s"):format(format.kind, format.extension)
  end)
  errors.raise("cannot save this as %s; lab.save writes %s", path, table.concat(known, ", "))
end

return save
