--- `local shim = require "spec.faults.shimmed"(path)` makes the module at `path` cudalab's core, and gives
--- the functions of spec/faults/shim/library.c. It comes before cudalab is first required.

return function(path)
  assert(not package.loaded["cudalab.core"], "cudalab's own core is loaded already")
  assert(package.loadlib(path, "*")) -- for spec/support/lender.c
  package.loaded["cudalab.core"] = assert(package.loadlib(path, "luaopen_cudalab_core"))()
  package.loaded.shim = assert(package.loadlib(path, "luaopen_shim"))()
  return package.loaded.shim
end
