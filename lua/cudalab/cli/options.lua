--- The command line of `cudalab [run]`.

local argparse = require "argparse"

---@class cudalab.cli.Options
---@field execute string[]
---@field interactive? boolean
---@field device? string
---@field shard? string
---@field version? boolean
---@field script? integer the script's index in argv

---@return table
local function new_parser()
  local parser = argparse("cudalab", "Run GPU optimisation experiments written in Lua.")
  parser:usage "Usage: cudalab [options] [script [arguments...]]"
  parser:epilog(
    "The script '-' is standard input. What follows the script belongs to it.\n"
      .. "With nothing to run, a terminal gets the prompt.\n\n"
      .. "Commands, each with its own --help:\n"
      .. "   run file.cu           Build a CUDA program and run it, with or without a GPU.\n"
      .. "   example [name]        List the examples; run one, or copy it out.\n"
      .. "   trace -- command      Say where a program's time on the GPU goes.\n"
      .. "   profile -- command    Say what holds each of a program's kernels back.\n"
      .. "   capture -- command    Save a program's launches with their data, to tune them.\n"
      .. "   compare a.cu b.cu     Check and time a file's kernels on a program's launches.\n"
      .. "   inspect file.cu       List the file's kernels and what each needs.\n"
      .. "   merge sweep.jsonl     Join the journals of a sweep's shards.\n"
      .. "   report results.json   Print saved results, or write HTML and more.\n"
      .. "   diff old new          Fail if saved results got worse.\n"
      .. "   roofs                 Show the device's ceilings.\n"
      .. "   metrics pattern       Find and describe hardware metrics.\n"
      .. "   doctor                Check the driver, the toolkit and the counters.\n"
      .. "   new file.cu           Write an experiment script for the file."
  )
  parser
    :option("-e", "Run this code, with the module as 'lab'.")
    :argname("<code>")
    :target("execute")
    :count "*"
  parser:flag("-i --interactive", "End at a prompt, with the module as 'lab'.")
  parser:option("--device", "auto, gpu, gpu:N, sim or sim:MODEL."):argname "<spec>"
  parser:option("--shard", "Take part i of n of each sweep, on a GPU of its own."):argname "<i/n>"
  parser:flag("-v --version", "Show the version and exit.")
  return parser
end

--- The options that take a value, and what joins the two into one word. Apart, argparse would take a value
--- that starts with a dash for another option.
local JOINERS = { ["-e"] = "", ["--device"] = "=", ["--shard"] = "=" }

--- Separates our options from the script, whose own options argparse must not see.
---@param argv string[]
---@param index integer
---@return string[] ours
---@return integer? script
local function split(argv, index)
  local ours = {}
  while argv[index] and argv[index]:find "^%-." do
    local word = argv[index]
    index = index + 1
    if word == "--" then
      break
    elseif JOINERS[word] and argv[index] then
      if argv[index]:find "^%-" then
        word = word .. JOINERS[word] .. argv[index]
      else
        ours[#ours + 1] = word
        word = argv[index]
      end
      index = index + 1
    end
    ours[#ours + 1] = word
  end
  return ours, argv[index] and index
end

--- Prints the help and exits where that is asked for.
---@param argv string[]
---@param first integer
---@return cudalab.cli.Options? options
---@return string? problem
local function parse(argv, first)
  local ours, script = split(argv, first)
  local ok, options = new_parser():pparse(ours)
  if not ok then
    return nil, options
  end
  options.script = script
  return options
end

---@param path string
---@return boolean
local function is_source(path)
  local extension = path:match "%.(%a+)$"
  return extension == "cu" or extension == "cpp" or extension == "cc" or extension == "cxx"
end

--- The options, of scripts and of programs, whose value may be the next word.
local TAKE_VALUES = " -e --device --shard --arch -arch -D --define -I --include -l --link --option "

--- Whether the first word that is no option is a source file, and not a script.
---@param argv string[]
---@param index integer
---@return boolean
local function names_source(argv, index)
  while argv[index] and argv[index]:find "^%-." and argv[index] ~= "--" do
    index = index + (TAKE_VALUES:find(" " .. argv[index] .. " ", 1, true) and 2 or 1)
  end
  return is_source(argv[index] or "")
end

return { parse = parse, is_source = is_source, names_source = names_source }
