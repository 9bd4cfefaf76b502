/* The terminal behind standard error. */
#include <sys/ioctl.h>
#include <unistd.h>

#include "binding/binding.h"

enum { USUAL_COLUMNS = 80 };

/* core.terminal_columns() -> its width, or nil where standard error is no terminal */
static int core_terminal_columns(lua_State *L) {
    struct winsize size;
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0)
        return 0;
    lua_pushinteger(L, size.ws_col ? size.ws_col : USUAL_COLUMNS);
    return 1;
}

void open_console(lua_State *L) {
    static const luaL_Reg functions[] = {{"terminal_columns", core_terminal_columns}, {NULL, NULL}};
    luaL_setfuncs(L, functions, 0);
}
