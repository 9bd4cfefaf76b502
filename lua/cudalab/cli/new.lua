--- `cudalab new file.cu`: writes an experiment script to start from.

local code = require "cudalab.compile.code"
local command = require "cudalab.cli.command"
local core = require "cudalab.core"
local cuda_file = require "cudalab.cli.cuda_file"
local declarations = require "cudalab.compile.declarations"
local errors = require "cudalab.base.errors"
local new_capture = require "cudalab.cli.new_capture"
local new_guess = require "cudalab.cli.new_guess"
local new_main = require "cudalab.cli.new_main"
local script_text = require "cudalab.cli.script_text"
local tables = require "cudalab.base.tables"

---@param given table
local function write_script(given)
  local path = given.output or given.file:gsub("%.[^./]*$", "") .. ".lua"
  if core.real_path(path) then
    errors.raise("%s exists already, and is left as it is; name another script with -o", path)
  end
  if require("cudalab.capture.index").is_capture(given.file) then
    local folder = cuda_file.absolute(path):match "^.*/"
    return new_capture.write(given, path, script_text.relative(cuda_file.absolute(given.file), folder))
  end
  local found = cuda_file.compile(given)
  local source = found.module.unit
  if source.kind == "source" and code.strip(source.source):find "%f[%w_]main%s*%b()%s*{" then
    local problem = new_main.write(given, path)
    if not problem then
      return
    end
    errors.notice("the launches of %s are guessed, since %s", given.file, problem)
  end
  if #found.kernels == 0 and #found.templates > 0 then
    local templates = table.concat(tables.map(found.templates, declarations.show), ", ")
    errors.raise(
      "%s has only templates (%s); name one, with its arguments, in --kernel",
      given.file,
      templates
    )
  elseif #found.kernels == 0 then
    errors.raise("%s has no kernel", given.file)
  end
  core.create_file(path, new_guess.script(found, given.kernel, cuda_file.absolute(path):match "^.*/"))
  print(("Wrote %s. Set its sizes and launch shapes, then run it with cudalab."):format(path))
end

local parser = cuda_file.parser(
  "new",
  "Write an experiment script for a file's kernels, or for a capture. It never overwrites one.",
  "Where the file has a main, that runs, and gives the launches and their data.\n"
    .. "Its arguments follow --."
)
cuda_file.add_link_option(parser)
parser:option("-o --output", "The script (default: the file's name, with .lua)."):argname "<path>"

return { main = command.main_with_words(parser, write_script) }
