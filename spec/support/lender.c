/* A host application in the form of a Lua module: cudalab.h's functions, the CUDA objects that a host would
 * lend, and further Lua states on threads. Load cudalab's library globally first. */
#include <cuda.h>
#include <dlfcn.h>
#include <lauxlib.h>
#include <lualib.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "cudalab.h"

enum { MOST_THREADS = 16 };

/* Gives what the call pushed, or true; or nil and the message. */
static int outcome(lua_State *L, int top, int status, int results) {
    if (lua_gettop(L) != top + (status == LUA_OK ? results : 1))
        return luaL_error(L, "the call left %d values", lua_gettop(L) - top);
    if (status == LUA_OK && results == 0)
        lua_pushboolean(L, 1);
    if (status == LUA_OK)
        return 1;
    lua_pushnil(L);
    lua_insert(L, -2);
    return 2;
}

static void *to_pointer(lua_State *L, int index) {
    lua_Integer value = luaL_checkinteger(L, index);
    void *pointer;
    memcpy((void *)&pointer, &value, sizeof pointer);
    return pointer;
}

static int open_cudalab(lua_State *L) {
    return outcome(L, 0, cudalab_open(L), 1);
}

static int use_context(lua_State *L) {
    return outcome(L, 1, cudalab_use_context(L, to_pointer(L, 1)), 0);
}

static int lend_array(lua_State *L) {
    uint64_t address = (uint64_t)luaL_checkinteger(L, 1);
    return outcome(L, 3, cudalab_lend_array(L, address, lua_tostring(L, 2), (size_t)lua_tointeger(L, 3)), 1);
}

static int lend_stream(lua_State *L) {
    return outcome(L, 1, cudalab_lend_stream(L, to_pointer(L, 1)), 1);
}

static int take_back(lua_State *L) {
    return outcome(L, 1, cudalab_take_back(L, -1), 0);
}

static int read_array(lua_State *L) {
    cudalab_array array;
    int status = cudalab_read_array(L, -1, &array);
    if (status != LUA_OK)
        return outcome(L, 1, status, 0);
    lua_pushinteger(L, (lua_Integer)array.address);
    lua_pushinteger(L, (lua_Integer)array.count);
    lua_pushstring(L, array.type);
    lua_pushstring(L, array.memory);
    return 4;
}

/* get(value, path) -> what is there, the name of its type, and it as a number */
static int get(lua_State *L) {
    const char *path = lua_tostring(L, 2);
    lua_pushstring(L, lua_typename(L, cudalab_get(L, -2, path)));
    lua_pushnumber(L, cudalab_number(L, 1, path));
    return lua_gettop(L) - 2;
}

/* host_memory(bytes) -> the address of zeros, and what keeps them */
static int host_memory(lua_State *L) {
    size_t bytes = (size_t)luaL_checkinteger(L, 1) + 256;
    uintptr_t block = (uintptr_t)memset(lua_newuserdatauv(L, bytes, 0), 0, bytes);
    uintptr_t aligned = (block + 255) / 256 * 256;
    lua_pushinteger(L, (lua_Integer)aligned);
    lua_insert(L, -2);
    return 2;
}

/* peek(address, bytes) -> string */
static int peek(lua_State *L) {
    lua_pushlstring(L, to_pointer(L, 1), (size_t)luaL_checkinteger(L, 2));
    return 1;
}

/* driver(name, ...) -> what the function wrote where an argument is `true`. It raises where that fails. */
static int driver(lua_State *L) {
    static _Thread_local uint64_t written;
    uint64_t words[4] = {0};
    const char *name = luaL_checkstring(L, 1);
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    CUresult (*function)(uint64_t, uint64_t, uint64_t, uint64_t);
    *(void **)&function = library ? dlsym(library, name) : NULL;
    if (!function)
        return luaL_error(L, "the driver lacks %s", name);
    written = 0;
    for (int i = 0; i < 4; i++)
        words[i] = lua_isboolean(L, i + 2) ? (uintptr_t)&written : (uint64_t)luaL_optinteger(L, i + 2, 0);
    CUresult result = function(words[0], words[1], words[2], words[3]);
    if (result != CUDA_SUCCESS)
        return luaL_error(L, "%s failed with %d", name, (int)result);
    lua_pushinteger(L, (lua_Integer)written);
    return 1;
}

/* process_state() -> the signal handlers, the signal mask and the environment, as text */
static int process_state(lua_State *L) {
    luaL_Buffer text;
    luaL_buffinit(L, &text);
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    for (int number = 1; number < 32; number++) {
        struct sigaction action = {0};
        sigaction(number, NULL, &action);
        lua_pushfstring(L, "%d %p %d\n", number, (void *)action.sa_handler, sigismember(&blocked, number));
        luaL_addvalue(&text);
    }
    for (char **entry = __environ; *entry; entry++) {
        luaL_addstring(&text, *entry);
        luaL_addchar(&text, '\n');
    }
    luaL_pushresult(&text);
    return 1;
}

typedef struct {
    pthread_t thread;
    const char *code;
    lua_Integer number, rounds;
    char *failure;
} Worker;

static void *work(void *context) {
    Worker *worker = context;
    for (lua_Integer round = 1; round <= worker->rounds && !worker->failure; round++) {
        lua_State *L = luaL_newstate();
        luaL_openlibs(L);
        int status = luaL_loadstring(L, worker->code);
        status = status == LUA_OK ? cudalab_open(L) : status;
        if (status == LUA_OK) {
            lua_pushinteger(L, worker->number);
            lua_pushinteger(L, round);
            status = lua_pcall(L, 3, 0, 0);
        }
        if (status != LUA_OK)
            worker->failure = strdup(luaL_tolstring(L, -1, NULL));
        lua_close(L);
    }
    return NULL;
}

/* in_states(threads, rounds, code) -> the failures. Each round of each thread runs the code in a new state,
 * with the module, the thread's number and the round's. */
static int in_states(lua_State *L) {
    Worker workers[MOST_THREADS];
    lua_Integer count = luaL_checkinteger(L, 1), rounds = luaL_checkinteger(L, 2);
    const char *code = luaL_checkstring(L, 3);
    luaL_argcheck(L, count <= MOST_THREADS, 1, "too many threads");
    for (int i = 0; i < count; i++) {
        workers[i] = (Worker){.code = code, .number = i + 1, .rounds = rounds};
        if (pthread_create(&workers[i].thread, NULL, work, &workers[i]) != 0)
            abort();
    }
    for (int i = 0; i < count; i++)
        pthread_join(workers[i].thread, NULL);
    int failures = 0;
    for (int i = 0; i < count; i++) {
        failures += workers[i].failure && lua_pushstring(L, workers[i].failure);
        free(workers[i].failure);
    }
    return failures;
}

int luaopen_lender(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"open", open_cudalab},
        {"use_context", use_context},
        {"lend_array", lend_array},
        {"lend_stream", lend_stream},
        {"take_back", take_back},
        {"read_array", read_array},
        {"get", get},
        {"host_memory", host_memory},
        {"peek", peek},
        {"driver", driver},
        {"process_state", process_state},
        {"in_states", in_states},
        {NULL, NULL},
    };
    luaL_newlib(L, functions);
    return 1;
}
