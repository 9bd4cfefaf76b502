# shellcheck shell=sh disable=SC2154
# Installs the linters that Debian lacks into $build/tools, unless they are on PATH.

# conda-forge's StyLua parses only Lua 5.1.
STYLUA=@johnnymorganz/stylua-bin@2.5.2
LANGUAGE_SERVER=lua-language-server=3.17.1

# expose NAME PROGRAM: a wrapper, since the language server looks for its files beside the name it ran under.
expose() {
	mkdir -p "$build/tools/bin"
	printf '#!/bin/sh\nexec %s "$@"\n' "$(quote "$2")" >"$build/tools/bin/$1"
	chmod +x "$build/tools/bin/$1"
}

install_stylua() {
	[ "$SETUP" = install ] || ask_user "StyLua is missing" "npm install --global $STYLUA"
	say "installing StyLua from npm into $build/tools"
	npm install --silent --no-audit --no-fund --prefix "$build/tools/npm" "$STYLUA" >&2 ||
		die "npm could not install $STYLUA"
	expose stylua "$build/tools/npm/node_modules/.bin/stylua"
}

install_language_server() {
	program=$build/tools/conda/bin/lua-language-server
	[ -x "$program" ] || conda_install lua-language-server "$build/tools/conda" "$LANGUAGE_SERVER"
	expose lua-language-server "$program"
}

# provide_linters NEED...
provide_linters() {
	for need; do
		case $need in
		stylua) have stylua || install_stylua ;;
		lua-language-server) have lua-language-server || install_language_server ;;
		esac
	done
}
