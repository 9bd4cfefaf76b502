--- The pieces that printed results share.

local format = require "cudalab.report.format"
local tables = require "cudalab.runtime.tables"
local texts = require "cudalab.report.text"

local parts = {}

--- "NVIDIA H100, cold L2, ..."
---@param result cudalab.Result|{ cache?: string }
---@param ... string? more to say
---@return string
function parts.heading(result, ...)
  local name = result.device.name
  local words = { result.simulated and not name:lower():find "simulated" and "simulated " .. name or name }
  words[#words + 1] = result.cache and result.cache .. " L2"
  for index = 1, select("#", ...) do
    words[#words + 1] = select(index, ...)
  end
  return texts.line(table.concat(words, ", "))
end

--- A measured time, or an estimate that says so.
---@param measured? number
---@param estimate? number
---@return string?
function parts.duration(measured, estimate)
  return measured and format.seconds(measured) or estimate and format.seconds(estimate) .. " (estimate)"
end

--- "memory-bound (dram), at the roof"
---@param judged { verdict?: string, limiter?: string, findings: cudalab.Finding[] }
---@return string?
function parts.verdict(judged)
  local text = judged.verdict
  if text and judged.limiter and judged.limiter ~= "latency" then
    text = ("%s (%s)"):format(text, judged.limiter)
  end
  for _, finding in ipairs(judged.findings) do
    if text and finding.id == "at_roof" then
      return text .. ", at the roof"
    end
  end
  return text
end

--- What to do, and what that could bring.
---@param finding cudalab.Finding
---@return string
function parts.advice(finding)
  local gain = (finding.speedup or 1) >= 1.005
    and (" Room to gain: %s×."):format(format.short(finding.speedup))
  return finding.advice .. (gain or "")
end

---@param finding cudalab.Finding
---@return string
function parts.finding(finding)
  return ("%s (%s).\n  %s"):format(texts.line(finding.message), finding.evidence, parts.advice(finding))
end

--- "transpose.cu:14", or what stands for a line that the compiler did not name.
---@param line { file?: string, line?: integer }
---@return string
function parts.place(line)
  return line.file and line.line and format.place(line.file, line.line) or "(no line)"
end

--- The rows with the baseline, which a sweep keeps apart.
---@param experiment cudalab.Experiment
---@return cudalab.Row[]
function parts.all_rows(experiment)
  local baseline = experiment.baseline
  for _, row in ipairs(experiment.rows) do
    baseline = baseline and row.name ~= baseline.name and baseline or nil
  end
  return tables.join({ baseline }, experiment.rows)
end

--- A row's time or estimate, if it has one that can be ranked.
---@param row cudalab.Row
---@return number?
function parts.seconds(row)
  local seconds = row.time and (row.time.median or row.time.estimate)
  return format.is_positive(seconds) and seconds or nil
end

--- The items by a number, the least first. Equal ones keep their order.
---@generic T
---@param items T[]
---@param rank fun(item: T): number? nil and NaN come last
---@return T[]
function parts.sorted(items, rank)
  local keyed = tables.map(items, function(item, index)
    local key = rank(item)
    return { item = item, index = index, key = key == key and key or math.huge }
  end)
  table.sort(keyed, function(a, b)
    return a.key < b.key or (a.key == b.key and a.index < b.index)
  end)
  return tables.map(keyed, function(entry)
    return entry.item
  end)
end

--- Whether a sweep ranked its rows by something other than their time.
---@param experiment cudalab.Experiment
---@return boolean
function parts.has_objective(experiment)
  for _, row in
    ipairs(experiment.rows --[=[@as table[]]=])
  do
    local seconds = row.score and parts.seconds(row)
    if seconds and math.abs(row.score * (row.drift or 1) / seconds - 1) > 1e-9 then
      return true
    end
  end
  return false
end

--- All rows: the best first, and the failures last.
---@param experiment cudalab.Experiment
---@return cudalab.Row[]
function parts.ranked_rows(experiment)
  local by_objective = parts.has_objective(experiment)
  return parts.sorted(parts.all_rows(experiment) --[=[@as table[]]=], function(row)
    return row == experiment.best and -math.huge
      or row.score
      or not by_objective and parts.seconds(row)
      or nil
  end)
end

--- A point for each kernel, or the one for the whole work where its amounts were declared.
---@param roofline cudalab.Roofline
---@return cudalab.Point[]
function parts.points(roofline)
  local declared = roofline.declared or {}
  return (#roofline.points <= 1 or declared.flops or declared.bytes) and { roofline } or roofline.points
end

--- Labels beside values. A pair without a value is left out.
---@param pairs_ { [1]: string, [2]: string? }[]
---@return string
function parts.facts(pairs_)
  return format.table(
    tables.map(pairs_, function(pair)
      return pair[2] and pair or nil
    end),
    "ll"
  )
end

--- `convert(value)`, or nil without a value.
---@param value? number
---@param convert fun(value: number): string
---@return string?
function parts.maybe(value, convert)
  return value and convert(value)
end

--- The heading and the body, then the remarks and the result's notes.
---@param result cudalab.Result
---@param heading string
---@param body string
---@param remarks? string[]
---@return string
function parts.page(result, heading, body, remarks)
  local below = tables.join(
    remarks or {},
    tables.map(result.notes, function(note)
      return "note: " .. note
    end)
  )
  return heading
    .. (body ~= "" and "\n" .. body or "")
    .. (#below > 0 and "\n\n" .. table.concat(below, "\n") or "")
end

return parts
