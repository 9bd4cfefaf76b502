/* Ctrl-C, as in Lua's own interpreter: the first raises "interrupted!" in the running code, and a second
 * one ends the process. */
#ifndef CUDALAB_CLI_INTERRUPT_H
#define CUDALAB_CLI_INTERRUPT_H

#include <lua.h>

/* host.call(f, handler, ...) -> ok, ...
 * xpcall, during which SIGINT raises an error. The handler also learns whether a SIGINT came. */
int interruptible_call(lua_State *L);

/* host.exit_interrupted()
 * Exits with 130. It runs no finaliser and no exit handler, which could wait for a kernel that never ends. */
int exit_interrupted(lua_State *L);

#endif
