--- Right arguments for every public name. `arguments` gets the writer; `makes` counts the objects that the
--- call returns, and `weight` says how often it is drawn.

local calls = {}

for _, part in ipairs { "objects", "instruments" } do
  for name, call in pairs(require("spec.property.calls." .. part)) do
    calls[name] = call
  end
end

return calls
