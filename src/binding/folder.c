/* Lists a folder. LuaFileSystem would too, but loading it sets a global in the host's state. */
#include <dirent.h>

#include "binding/binding.h"

#define FOLDER_TYPE "cudalab.folder"

static int folder_close(lua_State *L) {
    DIR **folder = luaL_checkudata(L, 1, FOLDER_TYPE);
    if (*folder)
        closedir(*folder);
    *folder = NULL;
    return 0;
}

/* core.list_folder(path) -> the names in it, in no order; none where it cannot be read */
static int core_list_folder(lua_State *L) {
    const char *path = luaL_checkstring(L, 1);
    DIR **folder = lua_newuserdatauv(L, sizeof(DIR *), 0);
    *folder = NULL;
    luaL_setmetatable(L, FOLDER_TYPE);
    lua_toclose(L, -1);
    lua_newtable(L);
    *folder = opendir(path);
    lua_Integer count = 0;
    for (const struct dirent *entry; *folder && (entry = readdir(*folder));) {
        lua_pushstring(L, entry->d_name);
        lua_rawseti(L, -2, ++count);
    }
    return 1;
}

void open_folders(lua_State *L) {
    static const luaL_Reg functions[] = {{"list_folder", core_list_folder}, {NULL, NULL}};
    static const luaL_Reg metamethods[] = {{"__gc", folder_close}, {"__close", folder_close}, {NULL, NULL}};
    luaL_setfuncs(L, functions, 0);
    luaL_newmetatable(L, FOLDER_TYPE);
    luaL_setfuncs(L, metamethods, 0);
    lua_pop(L, 1);
}
