/* Stands for a host application that has a CUDA context of its own. */
#include <cudaTypedefs.h>
#include <dlfcn.h>
#include <lauxlib.h>

static void *driver(lua_State *L, const char *name) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    void *function = library ? dlsym(library, name) : NULL;
    if (!function)
        luaL_error(L, "no %s", name);
    return function;
}

/* create(): makes a new context, which becomes the thread's */
int create(lua_State *L) {
    CUcontext context;
    CUresult (*make)(CUcontext *, unsigned, CUdevice) = driver(L, "cuCtxCreate_v2");
    return make(&context, 0, 0) == CUDA_SUCCESS ? 0 : luaL_error(L, "cannot create a context");
}

/* current() -> the address of the thread's context, or 0 */
int current(lua_State *L) {
    CUcontext context = NULL;
    ((PFN_cuCtxGetCurrent_v4000)driver(L, "cuCtxGetCurrent"))(&context);
    lua_pushinteger(L, (lua_Integer)(uintptr_t)context);
    return 1;
}
