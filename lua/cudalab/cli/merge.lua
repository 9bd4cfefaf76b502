--- `cudalab merge`: prints the one result of a sweep's shards.

local argparse = require "argparse"
local errors = require "cudalab.cli.errors"

local FAILURE, BAD_USAGE = 1, 2

---@param options { journals: string[], output: string[] }
local function merge(options)
  local lab = require "cudalab"
  local merged = lab.merge(#options.journals == 1 and options.journals[1] or options.journals)
  print(merged)
  for _, path in ipairs(options.output) do
    lab.save(merged, path)
  end
end

---@param host cudalab.cli.Host
---@param argv string[]
---@param first integer
---@return integer status
local function main(host, argv, first)
  local parser =
    argparse("cudalab merge", "Join the journals of a sweep's shards into one result. It needs no GPU.")
  parser:argument("journals", "The sweep's journal as its script names it, or each shard's."):args "+"
  parser:option("-o --output", "Save the result too, as lab.save does."):argname("<file>"):count "*"
  local parsed, options = parser:pparse { table.unpack(argv, first) }
  if not parsed then
    errors.report(options .. "\nTry 'cudalab merge --help'.")
    return BAD_USAGE
  end
  local merged, failure = host.call(merge, errors.batch_handler(host), options)
  if not merged then
    errors.report(failure)
  end
  return merged and 0 or FAILURE
end

return { main = main }
