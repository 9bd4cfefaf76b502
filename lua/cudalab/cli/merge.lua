--- `cudalab merge`: prints the one result of a sweep's shards.

local command = require "cudalab.cli.command"
local lab = require "cudalab"

local parser =
  command.parser("merge", "Join the journals of a sweep's shards into one result. It needs no GPU.")
parser:argument("journals", "The sweep's journal as its script names it, or each shard's."):args "+"
parser:option("-o --output", "Save the result too, as lab.save does."):argname("<file>"):count "*"

---@param given { journals: string[], output: string[] }
local function merge(given)
  local merged = lab.merge(#given.journals == 1 and given.journals[1] or given.journals)
  print(merged)
  for _, path in ipairs(given.output) do
    lab.save(merged, path)
  end
end

return { main = command.main(parser, merge) }
