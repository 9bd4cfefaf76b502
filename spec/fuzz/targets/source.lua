-- C++ source, and a header beside it: what kind of file it is, its kernels, and what it includes.

local core = require "cudalab.core"
local declarations = require "cudalab.compile.declarations"
local lab = require "cudalab"
local support = require "spec.fuzz.support"
local unit = require "cudalab.compile.unit"

local attempt = support.attempt
local target = { longest = 3000 }

function target.seeds(add)
  for _, folder in ipairs { "kernels", "spec/conformance" } do
    for _, path in ipairs(support.files(folder, "%.cuh?$")) do
      add(support.read(path):sub(1, 1200):gsub("%.%.+", "") .. "\f")
    end
  end
  add '#include "a.h"\n#if __has_include(<b.h>)\n\f#include "a.h"\nnamespace n { __global__ void f() {} }'
end

function target.run(input)
  local text, header = support.split(input, 2)
  local source = attempt(unit.new, { source = text }, lab.device())
  for _, declaration in ipairs(declarations.without_code(declarations.scan(text), { f = {} })) do
    declarations.show(declaration)
  end
  -- The scanner opens what is named, so no name may lead out of the folders that it searches.
  if source and not input:find '["<]/' and not input:find "%.%." then
    local request = { source = source.source, path = support.write(support.scratch "a.h", header) }
    attempt(core.list_headers, request)
  end
end

return target
