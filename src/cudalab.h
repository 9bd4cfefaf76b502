/* What an application includes to give its own lua_State the C half of cudalab:
 *
 *     luaL_requiref(L, "cudalab.core", luaopen_cudalab_core, 0);
 *
 * `require "cudalab"` then finds the Lua half on package.path. */
#ifndef CUDALAB_H
#define CUDALAB_H

#define CUDALAB_VERSION "0.1.0"

#ifdef __cplusplus
extern "C" {
#endif

struct lua_State;

__attribute__((visibility("default"))) int luaopen_cudalab_core(struct lua_State *L);

#ifdef __cplusplus
}
#endif

#endif
