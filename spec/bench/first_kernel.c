/* The baseline for start-up: first_kernel CUBIN SYMBOL runs a kernel that takes (float *, int), and exits. */
#include <cuda.h>

int main(int argc, char **argv) {
    CUcontext context;
    CUmodule module;
    CUfunction function;
    CUdeviceptr values;
    int count = 1024;
    void *arguments[] = {&values, &count};
    return argc != 3 || cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
           cuModuleLoad(&module, argv[1]) || cuModuleGetFunction(&function, module, argv[2]) ||
           cuMemAlloc(&values, count * sizeof(float)) ||
           cuLaunchKernel(function, 4, 1, 1, 256, 1, 1, 0, NULL, arguments, NULL) || cuCtxSynchronize();
}
