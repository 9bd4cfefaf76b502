--- The colours of charts and pages. The series are Okabe and Ito's, which the colour-blind can tell apart.

local theme = {}

--- Each name's colour in light and in dark.
-- stylua: ignore
local COLOURS = {
  { "paper", "#ffffff", "#14181d" }, { "panel", "#f3f5f8", "#1e242c" }, { "rule", "#dfe3e8", "#303842" },
  { "ink", "#1b2026", "#e8ecf1" }, { "soft", "#59636e", "#9ea9b5" }, { "warn", "#a84300", "#ffab66" },
  { "c1", "#0072b2", "#3d9bdb" }, { "c2", "#e69f00", "#e69f00" }, { "c3", "#009e73", "#1fb98d" },
  { "c4", "#cc79a7", "#d98cb8" }, { "c5", "#56b4e9", "#a3d8f7" }, { "c6", "#d55e00", "#ec7a26" },
  { "c7", "#9aa5b1", "#6f7b88" },
}
theme.FONT = "Helvetica,Arial,'Liberation Sans',sans-serif"

local INKS = { c1 = "paper", c7 = "ink", rule = "ink" }

--- The colour of text that can be read on a fill.
---@param fill string
---@return string
function theme.ink_on(fill)
  return INKS[fill] or "black"
end

--- Dark blue to yellow. It brightens steadily, so it reads in grey too.
local RAMP = { { 38, 30, 92 }, { 49, 94, 150 }, { 36, 150, 145 }, { 120, 204, 96 }, { 250, 232, 70 } }

---@param position number from 0 to 1
---@return string
function theme.ramp(position)
  local scaled = math.max(0, math.min(position, 1)) * (#RAMP - 1)
  local index = math.min(math.floor(scaled), #RAMP - 2)
  local channels = {}
  for channel = 1, 3 do
    local from, to = RAMP[index + 1][channel], RAMP[index + 2][channel]
    channels[channel] = math.floor(from + (to - from) * (scaled - index) + 0.5)
  end
  return ("#%02x%02x%02x"):format(table.unpack(channels))
end

--- The light rules, and the dark ones for those who prefer them.
---@param rule fun(name: string, colour: string): string
---@return string
function theme.both(rule)
  local light, dark = {}, {}
  for index, colour in ipairs(COLOURS) do
    light[index], dark[index] = rule(colour[1], colour[2]), rule(colour[1], colour[3])
  end
  return ("%s\n@media (prefers-color-scheme:dark){%s}\n"):format(table.concat(light), table.concat(dark))
end

--- Class "f-ink" fills, and "s-ink" strokes. It has no CSS variables, which only browsers know.
---@return string
function theme.chart_style()
  local classes = theme.both(function(name, colour)
    return (".f-%s{fill:%s}.s-%s{stroke:%s}"):format(name, colour, name, colour)
  end)
  return classes
    .. ".f-black{fill:#000}.s-black{stroke:#000}.f-white{fill:#fff}"
    .. ".f-none{fill:none}.hit{fill:#000;fill-opacity:0}\n"
end

return theme
