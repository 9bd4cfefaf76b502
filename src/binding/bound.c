/* Reads back what a launch was bound to. */
#include "binding/binding.h"

/* How the userdata of launch.c begins. */
typedef struct {
    Object object;
    Launch launch;
} LaunchHead;

/* core.launch_arguments(launch) -> the bytes of each parameter */
static int core_launch_arguments(lua_State *L) {
    const Launch *launch = &((const LaunchHead *)check_object(L, 1, OBJECT_LAUNCH))->launch;
    lua_createtable(L, (int)launch->argument_count, 0);
    for (size_t i = 0; i < launch->argument_count; i++) {
        lua_pushlstring(L, launch->arguments[i], launch->argument_bytes[i]);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    return 1;
}

void open_bound(lua_State *L) {
    static const luaL_Reg functions[] = {{"launch_arguments", core_launch_arguments}, {NULL, NULL}};
    luaL_setfuncs(L, functions, 0);
}
