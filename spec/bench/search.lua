-- How near the searches come to the best of a recorded matrix-multiply space, with a share of its trials.
local recorded = require "spec.support.recorded_space"
local statistics = require "cudalab.analyze.statistics"

local SEEDS = 20

print(("%d configurations; the best takes %.0f µs"):format(recorded.count, recorded.best / 1e3))
for _, divisor in ipairs { 10, 20, 40 } do
  for _, strategy in ipairs { "learn", "random" } do
    local regrets, trials = {}, recorded.count // divisor
    for seed = 1, SEEDS do
      regrets[seed] = 100 * recorded.regret(strategy, seed, trials)
    end
    local median, worst = statistics.median(regrets), math.max(table.unpack(regrets))
    print(
      ("%-6s %4d trials: %4.1f%% above the best at the median of %d seeds, %4.1f%% at worst"):format(
        strategy,
        trials,
        median,
        SEEDS,
        worst
      )
    )
  end
end
print "target: learn within 3% with a tenth of the trials"
