/* Hands each input to the Lua target that FUZZ_TARGET names, and tells libFuzzer which lines it ran. */
#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>
#include <stdio.h>
#include <stdlib.h>

#include "cudalab.h"
#include "fuzz.h"

/* One for each step from a line to the next. libFuzzer finds them by their section. */
static uint8_t counters[1 << 16] __attribute__((used, section("__libfuzzer_extra_counters")));
static uint16_t previous_place;
static lua_State *state;

/* The place is made of nothing that differs from one process to the next. */
static void count_line(lua_State *L, lua_Debug *frame) {
    lua_getinfo(L, "S", frame);
    uint32_t function = (uint32_t)frame->lastlinedefined * 1021U + (uint32_t)frame->srclen;
    uint16_t place = (uint16_t)(((function * 4099U + (uint32_t)frame->currentline) * 2654435761U) >> 16);
    uint8_t *counter = &counters[place ^ previous_place];
    *counter += *counter < UINT8_MAX;
    previous_place = place >> 1;
}

static void check(int status) {
    if (status == LUA_OK)
        return;
    fprintf(stderr, "%s\n", lua_tostring(state, -1));
    abort();
}

/* So that LeakSanitizer sees what the finalizers leave. */
static void close_state(void) {
    lua_close(state);
}

/* Leaves the function that judges an input on the stack. */
int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    state = luaL_newstate();
    luaL_openlibs(state);
    luaL_requiref(state, "cudalab.core", luaopen_cudalab_core, 0);
    check(luaL_loadfile(state, "spec/fuzz/judge.lua"));
    check(lua_pcall(state, 0, 1, 0));
    lua_sethook(state, count_line, LUA_MASKLINE, 0);
    return atexit(close_state);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    previous_place = 0;
    lua_pushvalue(state, -1);
    lua_pushlstring(state, (const char *)data, size);
    check(lua_pcall(state, 1, 0, 0));
    return 0;
}
