--- The table of calls, and what the files that fill it share.

local catalogue = { calls = {} }

--- `weight` says how often the call is drawn, `makes` counts the objects that it returns, and `arguments`
--- gets the writer.
function catalogue.define(name, weight, makes, arguments)
  catalogue.calls[name] = { weight = weight, makes = makes, arguments = arguments }
end

function catalogue.filled(array)
  return array.count > 0
end

return catalogue
