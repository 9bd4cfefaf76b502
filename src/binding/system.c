/* What Lua's own library lacks: a clock, paths, a safe write, and C++ names. */
#include <limits.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/demangle.h"
#include "base/embed.h"
#include "base/files.h"
#include "binding/binding.h"
#include "compile/compile.h"

EMBED(roof_source, FILE_BYTES("kernels/builtin/roofs.cu"));

/* core.now() -> seconds */
static int core_now(lua_State *L) {
    lua_pushnumber(L, clock_now());
    return 1;
}

/* core.real_path(path) -> the absolute path without links, or nil where there is no such file */
static int core_real_path(lua_State *L) {
    char path[PATH_MAX];
    lua_pushstring(L, realpath(luaL_checkstring(L, 1), path));
    return 1;
}

/* core.cache_folder() -> path, or nil where the cache is turned off */
static int core_cache_folder(lua_State *L) {
    Text folder = {0};
    lua_pushstring(L, cache_folder(&folder) ? folder.bytes : NULL);
    text_free(&folder);
    return 1;
}

/* core.replace_file(path, content) -> true, or false and why not. It makes the folders above the file. */
static int core_replace_file(lua_State *L) {
    size_t length;
    const char *path = luaL_checkstring(L, 1), *content = luaL_checklstring(L, 2, &length);
    const char *folder = lua_pushlstring(L, path, folder_length(path));
    bool done =
        (!*folder || make_folder(folder) == STATUS_OK) && replace_file(path, content, length) == STATUS_OK;
    lua_pushboolean(L, done);
    lua_pushstring(L, done ? NULL : failure_message());
    return 2;
}

/* core.digest(text) -> 32 hexadecimal digits */
static int core_digest(lua_State *L) {
    size_t length;
    const char *text = luaL_checklstring(L, 1, &length);
    lua_pushstring(L, digest_of(text, length).hex);
    return 1;
}

/* core.demangle(symbol) -> string */
static int core_demangle(lua_State *L) {
    char *name = demangle(luaL_checkstring(L, 1));
    if (!name)
        raise_status(L, fail_no_memory());
    lua_pushstring(L, name);
    free(name);
    return 1;
}

void open_system(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"now", core_now},
        {"real_path", core_real_path},
        {"cache_folder", core_cache_folder},
        {"replace_file", core_replace_file},
        {"digest", core_digest},
        {"demangle", core_demangle},
        {NULL, NULL},
    };
    luaL_setfuncs(L, functions, 0);
    set_string(L, "roof_source", roof_source);
}
