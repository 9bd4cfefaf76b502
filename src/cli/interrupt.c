#include "cli/interrupt.h"

#include <lauxlib.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

static lua_State *running;
static volatile sig_atomic_t signalled;

static void raise_interrupt(lua_State *L, lua_Debug *event) {
    (void)event;
    lua_sethook(L, NULL, 0, 0);
    lua_pushliteral(L, "interrupted!"); /* in a hook, luaL_error would name the line of the caller */
    lua_error(L);
}

/* Setting a hook is the one thing that a signal handler may do to a state. The module's waits poll for it. */
static void on_signal(int number) {
    (void)number;
    signalled = 1;
    lua_sethook(running, raise_interrupt, LUA_MASKCALL | LUA_MASKRET | LUA_MASKLINE | LUA_MASKCOUNT, 1);
}

static void cancel_interrupt(lua_State *L) {
    if (lua_gethook(L) == raise_interrupt)
        lua_sethook(L, NULL, 0, 0);
}

/* A wait that noticed the hook may have left it set, and it must not fire inside the handler. */
static int call_handler(lua_State *L) {
    cancel_interrupt(L);
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_pushvalue(L, 1);
    lua_pushboolean(L, signalled);
    lua_call(L, 2, 1);
    return 1;
}

int interruptible_call(lua_State *L) {
    luaL_checktype(L, 2, LUA_TFUNCTION);
    lua_pushvalue(L, 2);
    lua_pushcclosure(L, call_handler, 1);
    lua_insert(L, 1);
    lua_remove(L, 3); /* handler, f, ... */

    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESETHAND}, previous;
    sigemptyset(&action.sa_mask);
    running = L;
    signalled = 0;
    sigaction(SIGINT, &action, &previous);
    int status = lua_pcall(L, lua_gettop(L) - 2, LUA_MULTRET, 1);
    sigaction(SIGINT, &previous, NULL);
    cancel_interrupt(L);

    luaL_checkstack(L, 1, "too many results");
    lua_pushboolean(L, status == LUA_OK);
    lua_replace(L, 1);
    return lua_gettop(L);
}

int exit_interrupted(lua_State *L) {
    (void)L;
    fflush(NULL);
    quick_exit(128 + SIGINT);
}
