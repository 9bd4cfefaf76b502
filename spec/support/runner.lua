-- Runs busted in this interpreter, against the built tree. `make test` starts it.

local build = assert(os.getenv "CUDALAB_BUILD", "CUDALAB_BUILD is not set: run the specs with `make test`")
package.path = ("%s/share/lua/5.4/?.lua;%s/share/lua/5.4/?/init.lua;%s"):format(build, build, package.path)
package.cpath = ("%s/lib/lua/5.4/?.so;%s"):format(build, package.cpath)

require "busted.runner" { standalone = false }
