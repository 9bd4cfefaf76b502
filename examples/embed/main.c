/* An application with its own CUDA context, memory and stream. It has tune.lua tune its kernel on its own
 * data, and then runs the winner without cudalab. Run `make run` in this folder. */
#include <cuda.h>
#include <cudalab.h>
#include <lauxlib.h>
#include <lualib.h>
#include <stdio.h>
#include <stdlib.h>

enum { COUNT = 1 << 24 };

typedef struct {
    CUcontext context;
    CUstream stream;
    CUdeviceptr input, output;
} Application;

typedef struct {
    CUmodule module;
    unsigned block, items;
} Winner;

static void check_cuda(CUresult result) {
    const char *text = "the driver failed";
    if (result != CUDA_SUCCESS) {
        cuGetErrorString(result, &text);
        fprintf(stderr, "embed: %s\n", text);
        exit(EXIT_FAILURE);
    }
}

static void check_lua(lua_State *L, int status) {
    if (status != LUA_OK) {
        fprintf(stderr, "embed: %s\n", lua_tostring(L, -1));
        exit(EXIT_FAILURE);
    }
}

static Application start(const float *values) {
    Application own;
    CUdevice device;
    check_cuda(cuInit(0));
    check_cuda(cuDeviceGet(&device, 0));
#if CUDA_VERSION >= 13000
    check_cuda(cuCtxCreate(&own.context, NULL, 0, device));
#else
    check_cuda(cuCtxCreate(&own.context, 0, device));
#endif
    check_cuda(cuStreamCreate(&own.stream, CU_STREAM_NON_BLOCKING));
    check_cuda(cuMemAlloc(&own.input, COUNT * sizeof(float)));
    check_cuda(cuMemAlloc(&own.output, COUNT * sizeof(float)));
    check_cuda(cuMemcpyHtoD(own.input, values, COUNT * sizeof(float)));
    return own;
}

static Winner tune(const Application *own) {
    lua_State *L = luaL_newstate();
    if (!L)
        exit(EXIT_FAILURE);
    luaL_openlibs(L);
    check_lua(L, cudalab_use_context(L, own->context));
    check_lua(L, luaL_loadfile(L, "tune.lua"));
    check_lua(L, cudalab_lend_array(L, own->input, "float", COUNT));
    check_lua(L, cudalab_lend_array(L, own->output, "float", COUNT));
    check_lua(L, cudalab_lend_stream(L, own->stream));
    check_lua(L, lua_pcall(L, 3, 2, 0));

    Winner winner = {.block = (unsigned)cudalab_number(L, -2, "best.params.block"),
                     .items = (unsigned)cudalab_number(L, -2, "best.params.items")};
    printf("taking %u threads a block and %u elements a thread, at %.1f us\n", winner.block, winner.items,
           1e6 * cudalab_number(L, -2, "best.time.median"));
    check_cuda(cuModuleLoadData(&winner.module, lua_tostring(L, -1)));
    lua_close(L); /* which ends the loans */
    return winner;
}

static void run(Application *own, Winner winner, float *results) {
    CUfunction smooth;
    int count = COUNT;
    unsigned blocks = (COUNT + winner.block * winner.items - 1) / (winner.block * winner.items);
    void *arguments[] = {&own->input, &own->output, &count};
    check_cuda(cuModuleGetFunction(&smooth, winner.module, "smooth"));
    check_cuda(cuLaunchKernel(smooth, blocks, 1, 1, winner.block, 1, 1, 0, own->stream, arguments, NULL));
    check_cuda(cuStreamSynchronize(own->stream));
    check_cuda(cuMemcpyDtoH(results, own->output, COUNT * sizeof(float)));
}

int main(void) {
    static float values[COUNT], results[COUNT];
    for (int i = 0; i < COUNT; i++)
        values[i] = (float)(1 + i % 97); /* small whole numbers, so that the averages are exact */
    Application own = start(values);
    run(&own, tune(&own), results);
    check_cuda(cuCtxDestroy(own.context));

    int wrong = 0;
    for (int i = 0; i < COUNT; i++)
        wrong += 4 * results[i] != values[i - (i > 0)] + 2 * values[i] + values[i + (i < COUNT - 1)];
    printf("the winner gave %d of %d averages right\n", COUNT - wrong, COUNT);
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
