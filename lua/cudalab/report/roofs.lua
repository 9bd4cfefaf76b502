--- A device's roofs as text.

local format = require "cudalab.report.format"
local parts = require "cudalab.report.parts"

local ROOFS = { "dram", "fp64", "fp32", "fp16" }

---@param roofs cudalab.Roofs
---@return string
local function text(roofs)
  local rows = { { "roof", "measured", "theoretical", "ridge" } }
  for _, name in ipairs(ROOFS) do
    local show = name == "dram" and format.bandwidth or format.flop_rate
    rows[#rows + 1] = roofs[name]
      and {
        name:upper(),
        roofs.simulated and "" or show(roofs[name]),
        parts.maybe(roofs.theoretical[name], show) or "",
        roofs.ridge[name] and format.short(roofs.ridge[name]) .. " FLOP/byte" or "",
      }
  end
  return parts.page(roofs, parts.heading(roofs), format.table(rows, "lrrr", true))
end

return { text = text }
