/* A Text that Lua's collector frees, so that a memory error on the way to a string leaks nothing. */
#ifndef CUDALAB_BINDING_TEXT_H
#define CUDALAB_BINDING_TEXT_H

#include <lua.h>

#include "base/text.h"

/* Pushes what keeps it. */
Text *push_text(lua_State *);
/* Pushes its bytes as a string, and empties it. It raises where an append has failed. */
void push_content(lua_State *, Text *);

#endif
