/* The shim's functions for Lua, which spec/faults/trials.lua uses. */
#include <dirent.h>
#include <dlfcn.h>
#include <lauxlib.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../stand_in/control.h"
#include "shim.h"

static const char *const family_names[] = {"none", "calls", "memory", "lua", NULL};

static lua_Alloc outer_allocator;
static bool refused; /* Lua collects its garbage and asks again, which must fail too */

/* For a new block, `old_bytes` is the type of what will be in it. */
static void *allocate(void *context, void *block, size_t old_bytes, size_t bytes) {
    if (bytes > (block ? old_bytes : 0)) {
        bool again = refused;
        refused = !again && must_fail(FAMILY_LUA, "lua_Alloc", NULL, block ? 0 : old_bytes);
        if (again || refused)
            return NULL;
    }
    return outer_allocator(context, block, old_bytes, bytes);
}

static void set_string(lua_State *L, const char *key, const char *value) {
    lua_pushstring(L, value);
    lua_setfield(L, -2, key);
}

/* shim.attempt(action, family, nth, lasting) -> the failure, or nil where none came; then as pcall */
static int shim_attempt(lua_State *L) {
    Plan plan = {luaL_checkoption(L, 2, NULL, family_names), (size_t)luaL_optinteger(L, 3, 0),
                 lua_toboolean(L, 4), L};
    void *context;
    lua_settop(L, 1);
    outer_allocator = lua_getallocf(L, &context);
    if (plan.family == FAMILY_LUA)
        lua_setallocf(L, allocate, context);
    arm(plan);
    int status = lua_pcall(L, 0, 1, 0);
    await_threads();
    Outcome outcome = disarm();
    lua_setallocf(L, outer_allocator, context);
    refused = false;
    lua_pushnil(L);
    if (outcome.function) {
        lua_newtable(L);
        set_string(L, "name", outcome.function);
        set_string(L, "line", outcome.line);
        lua_pushinteger(L, (lua_Integer)outcome.site);
        lua_setfield(L, -2, "site");
        lua_pushboolean(L, outcome.lost_context);
        lua_setfield(L, -2, "lost_context");
    }
    lua_pushboolean(L, status == LUA_OK);
    lua_pushvalue(L, 1);
    return 3;
}

/* NULL over the real driver. */
#define STAND_IN(name) ((__typeof__(stand_in_##name) *)find_in_driver("stand_in_" #name))

static void *find_in_driver(const char *name) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    return driver ? dlsym(driver, name) : NULL;
}

static int open_files(void) {
    extern __typeof__(opendir) __real_opendir;
    DIR *folder = __real_opendir("/proc/self/fd");
    int count = 0;
    while (folder && readdir(folder))
        count++;
    if (folder)
        closedir(folder);
    return count;
}

/* shim.holdings() -> a line on all that the module holds. The real driver opens files when it likes. */
static int shim_holdings(lua_State *L) {
    await_threads();
    if (STAND_IN(ledger))
        lua_pushfstring(L, "%d blocks, %d files, %d contexts pushed, %s", (int)blocks_held(), open_files(),
                        STAND_IN(context_depth)(), STAND_IN(ledger)());
    else
        lua_pushfstring(L, "%d blocks", (int)blocks_held());
    return 1;
}

/* shim.usage() -> the blocks and bytes of host memory that the module holds, and how often each imported
 * function has succeeded */
static int shim_usage(lua_State *L) {
    const Tally *all = tally();
    await_threads();
    lua_pushinteger(L, (lua_Integer)blocks_held());
    lua_pushinteger(L, (lua_Integer)bytes_held());
    lua_newtable(L);
    for (size_t i = 0; i < all->function_count; i++) {
        lua_pushinteger(L, (lua_Integer)all->functions[i].successes);
        lua_setfield(L, -2, all->functions[i].name);
    }
    return 3;
}

/* shim.complaint() -> the stand-in's, or "" */
static int shim_complaint(lua_State *L) {
    lua_pushstring(L, STAND_IN(take_complaint) ? STAND_IN(take_complaint)() : "");
    return 1;
}

/* shim.shape_gpu(memory_bytes, skips_kernels) -> whether it is the stand-in, and so took them */
static int shim_shape_gpu(lua_State *L) {
    if (!STAND_IN(set_memory))
        return 0;
    STAND_IN(set_memory)((size_t)luaL_checkinteger(L, 1));
    STAND_IN(skip_kernels)(lua_toboolean(L, 2));
    lua_pushboolean(L, true);
    return 1;
}

/* shim.setenv(name, value) */
static int shim_setenv(lua_State *L) {
    setenv(luaL_checkstring(L, 1), luaL_checkstring(L, 2), true);
    return 0;
}

/* shim.leaks() -> whether LeakSanitizer, where there is one, has found and printed any */
static int shim_leaks(lua_State *L) {
    int (*check)(void) = (int (*)(void))dlsym(RTLD_DEFAULT, "__lsan_do_recoverable_leak_check");
    await_threads();
    lua_pushboolean(L, check && check());
    return 1;
}

/* shim.fork(action) -> the string that the action returns in a copy of this process, or nil where that died
 */
static int shim_fork(lua_State *L) {
    int ends[2], status;
    await_threads();
    fflush(NULL);
    pid_t child = pipe(ends) == 0 ? fork() : -1;
    if (child < 0)
        return luaL_error(L, "cannot fork");
    if (child == 0) {
        bool passed = lua_pcall(L, 0, 1, 0) == LUA_OK;
        dprintf(passed ? ends[1] : STDERR_FILENO, passed ? "%s" : "%s\n", lua_tostring(L, -1));
        fflush(NULL);
        _exit(!passed);
    }
    close(ends[1]);
    luaL_Buffer text;
    luaL_buffinit(L, &text);
    for (ssize_t got; (got = read(ends[0], luaL_prepbuffsize(&text, BUFSIZ), BUFSIZ)) > 0;)
        luaL_addsize(&text, (size_t)got);
    close(ends[0]);
    luaL_pushresult(&text);
    return waitpid(child, &status, 0) == child && status == 0;
}

/* shim.tally() -> how often each imported function has failed, and the family of each site that has */
static int shim_tally(lua_State *L) {
    const Tally *all = tally();
    lua_newtable(L);
    for (size_t i = 0; i < all->function_count; i++) {
        lua_pushinteger(L, (lua_Integer)all->functions[i].failures);
        lua_setfield(L, -2, all->functions[i].name);
    }
    lua_newtable(L);
    for (size_t i = 0; i < all->site_count; i++) {
        lua_pushstring(L, family_names[all->sites[i].family]);
        lua_rawseti(L, -2, (lua_Integer)all->sites[i].offset);
    }
    return 2;
}

int luaopen_shim(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"attempt", shim_attempt},     {"holdings", shim_holdings},
        {"complaint", shim_complaint}, {"shape_gpu", shim_shape_gpu},
        {"setenv", shim_setenv},       {"leaks", shim_leaks},
        {"fork", shim_fork},           {"tally", shim_tally},
        {"usage", shim_usage},         {NULL, NULL},
    };
    luaL_newlib(L, functions);
    return 1;
}
