std = "lua54"
max_line_length = 110
codes = true

files["spec"] = { std = "+busted" }
-- Definitions for the type checker name their parameters and have no bodies.
files["lua/cudalab/types"] = { unused = false }
