/* The baseline for one launch: a C loop over the driver, in the same process as the Lua loop. */
#include <cuda.h>
#include <lauxlib.h>

#include "base/clock.h"

static CUcontext context;
static CUfunction function;
static CUstream stream;
static CUdeviceptr values;
static int count = 1024;

static void check(lua_State *L, CUresult result) {
    if (result != CUDA_SUCCESS)
        luaL_error(L, "the driver failed with %d", (int)result);
}

/* prepare(cubin, symbol), of a kernel that takes (float *, int) */
static int prepare(lua_State *L) {
    CUmodule module;
    check(L, cuDevicePrimaryCtxRetain(&context, 0));
    check(L, cuCtxPushCurrent(context));
    check(L, cuModuleLoadData(&module, luaL_checkstring(L, 1)));
    check(L, cuModuleGetFunction(&function, module, luaL_checkstring(L, 2)));
    check(L, cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    check(L, cuMemAlloc(&values, count * sizeof(float)));
    check(L, cuCtxPopCurrent(NULL));
    return 0;
}

/* issue(launches) -> the seconds that issuing them took */
static int issue(lua_State *L) {
    lua_Integer launches = luaL_checkinteger(L, 1);
    void *arguments[] = {&values, &count};
    check(L, cuCtxPushCurrent(context));
    double start = clock_now();
    for (lua_Integer i = 0; i < launches; i++)
        check(L, cuLaunchKernel(function, 4, 1, 1, 256, 1, 1, 0, stream, arguments, NULL));
    lua_pushnumber(L, clock_now() - start);
    check(L, cuStreamSynchronize(stream));
    check(L, cuCtxPopCurrent(NULL));
    return 1;
}

int luaopen_launch_module(lua_State *L) {
    static const luaL_Reg functions[] = {{"prepare", prepare}, {"issue", issue}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
