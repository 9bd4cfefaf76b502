--- Statistics that assume nothing of how times are distributed.

local statistics = {}

--- With fewer, not even the smallest and the largest sample enclose the median with 95% confidence.
statistics.FEWEST_SAMPLES = 6

local TAIL = 0.025
--- An interval is tight when it is within this share of the median, or within two ticks of a GPU's timer.
local TIGHT_SHARE, TIGHT_SECONDS = 0.01, 65e-9

---@param values number[]
---@return number[]
local function sorted(values)
  local copy = table.move(values, 1, #values, 1, {})
  table.sort(copy)
  return copy
end

---@param ordered number[]
---@return number
local function middle(ordered)
  return (ordered[(#ordered + 1) // 2] + ordered[#ordered // 2 + 1]) / 2
end

---@param values number[]
---@return number
function statistics.median(values)
  return middle(sorted(values))
end

--- The highest rank whose sample lies above the median with a chance of at most TAIL. The count of samples
--- below the median is binomial; its terms are kept as logarithms, for they underflow.
---@param count integer
---@return integer
function statistics.lower_rank(count)
  local rank, term, tail = 0, -count * math.log(2), 0.0
  while tail + math.exp(term) <= TAIL do
    tail, rank = tail + math.exp(term), rank + 1
    term = term + math.log((count - rank + 1) / rank)
  end
  return math.max(rank, 1)
end

---@param values number[] at least FEWEST_SAMPLES
---@return cudalab.Summary
function statistics.summarise(values)
  local ordered, count, sum, squares = sorted(values), #values, 0, 0
  for _, value in ipairs(ordered) do
    sum = sum + value
  end
  for _, value in ipairs(ordered) do
    squares = squares + (value - sum / count) ^ 2
  end
  local rank = statistics.lower_rank(count)
  return {
    median = middle(ordered),
    min = ordered[1],
    max = ordered[count],
    mean = sum / count,
    stddev = math.sqrt(squares / (count - 1)),
    low = ordered[rank],
    high = ordered[count + 1 - rank],
    samples = count,
  }
end

---@param summary cudalab.Summary
---@return boolean
function statistics.is_tight(summary)
  return summary.high - summary.low <= math.max(TIGHT_SHARE * summary.median, TIGHT_SECONDS)
end

--- The ratio of two medians, and its 95% interval: their relative errors add in quadrature.
---@param top cudalab.Summary
---@param bottom cudalab.Summary
---@return number ratio
---@return number low
---@return number high
function statistics.ratio(top, bottom)
  local function spread(a, b)
    return math.exp(math.sqrt(math.log(a) ^ 2 + math.log(b) ^ 2))
  end
  local ratio = top.median / bottom.median
  local down = spread(top.median / top.low, bottom.high / bottom.median)
  return ratio, ratio / down, ratio * spread(top.high / top.median, bottom.median / bottom.low)
end

return statistics
