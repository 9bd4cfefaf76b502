# shellcheck shell=sh
# Finds Lua 5.4. LUA, LUA_INCDIR and LUA_LIBDIR, where set, are the only places tried.

is_lua() {
	[ "$("$1" -e 'io.write(_VERSION)' 2>/dev/null)" = "Lua 5.4" ]
}

find_lua_program() {
	if [ -n "${LUA:-}" ]; then set -- "$LUA"; else set -- lua5.4 lua54 lua; fi
	for program; do
		if is_lua "$program"; then
			command -v "$program"
			return
		fi
	done
	return 1
}

has_lua_module() {
	program=$(find_lua_program) && "$program" -e "assert(package.searchpath('$1', package.path)
		or package.searchpath('$1', package.cpath))" 2>/dev/null
}

find_lua_headers() {
	if [ -n "${LUA_INCDIR:-}" ]; then
		set -- "$LUA_INCDIR"
	else
		program=$(find_lua_program) || program=/usr/bin/lua
		for prefix in "${program%/*/*}" /usr/local /usr; do
			set -- "$@" "$prefix/include/lua5.4" "$prefix/include/lua54" "$prefix/include"
		done
	fi
	for folder; do
		if grep -Eqs 'define[[:space:]]+LUA_VERSION_(NUM[[:space:]]+504|MINOR_N[[:space:]]+4)' "$folder/lua.h"; then
			printf %s "$folder"
			return
		fi
	done
	return 1
}

# find_lua_library HEADERS: the archive where there is one. A library without a version in its name counts
# only beside headers without one in theirs.
find_lua_library() {
	case $1 in
	*/lua5.4 | */lua54) names="lua5.4 lua54" ;;
	*) names="lua5.4 lua54 lua" ;;
	esac
	if [ -n "${LUA_LIBDIR:-}" ]; then
		set -- "$LUA_LIBDIR"
	else
		prefix=${1%/include*}
		set -- "$prefix/lib/$(uname -m)-linux-gnu" "$prefix/lib64" "$prefix/lib"
	fi
	for extension in a so; do
		for folder; do
			for name in $names; do
				if [ -f "$folder/lib$name.$extension" ]; then
					printf %s "$folder/lib$name.$extension"
					return
				fi
			done
		done
	done
	return 1
}

# lua_libs LIBRARY: all of an archive is linked, since C modules call what the interpreter does not.
lua_libs() {
	case $1 in
	*.a) printf -- '-Wl,--whole-archive %s -Wl,--no-whole-archive' "$(quote "$1")" ;;
	*) printf -- '%s -Wl,-rpath,%s' "$(quote "$1")" "$(quote "${1%/*}")" ;;
	esac
}
