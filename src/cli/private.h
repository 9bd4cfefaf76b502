/* Files that only their owner can read, which Lua's io cannot make. */
#ifndef CUDALAB_CLI_PRIVATE_H
#define CUDALAB_CLI_PRIVATE_H

#include <lua.h>

/* host.make_private(path)
 * Makes the file, and the folders above it, where they are missing. A file that exists keeps its content,
 * and a device such as /dev/null its mode too. Raises the system's reason where it cannot. */
int make_private(lua_State *L);

#endif
