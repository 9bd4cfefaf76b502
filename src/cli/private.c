#include "cli/private.h"

#include <errno.h>
#include <fcntl.h>
#include <lauxlib.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int make_private(lua_State *L) {
    const char *path = luaL_checkstring(L, 1);
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        if (slash > path && mkdir(lua_pushlstring(L, path, (size_t)(slash - path)), 0700) != 0 &&
            errno != EEXIST)
            return luaL_error(L, "%s", strerror(errno));
        lua_settop(L, 1);
    }
    int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0600);
    struct stat status;
    bool done = file >= 0 && fstat(file, &status) == 0 &&
                (!S_ISREG(status.st_mode) || !(status.st_mode & 0077) || fchmod(file, 0600) == 0);
    int cause = errno;
    if (file >= 0)
        close(file);
    return done ? 0 : luaL_error(L, "%s", strerror(cause));
}
