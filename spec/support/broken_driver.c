/* Stands in for libcuda.so.1 on a machine whose driver is there and does not start. */
#include <cuda.h>
#include <string.h>

static CUresult refuse(void) {
    return CUDA_ERROR_SYSTEM_DRIVER_MISMATCH;
}

static CUresult explain(CUresult result, const char **text) {
    (void)result;
    *text = "driver and kernel module differ";
    return CUDA_SUCCESS;
}

CUresult cuGetProcAddress_v2(const char *symbol, void **pfn, int cudaVersion, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *symbolStatus) {
    (void)cudaVersion, (void)flags, (void)symbolStatus;
    *pfn = strncmp(symbol, "cuGetError", 10) == 0 ? (void *)explain : (void *)refuse;
    return CUDA_SUCCESS;
}
