/* Matrix products on the tensor cores, for their roofs: no kernel of ours comes as near to them as cuBLAS.
 * Its headers are not in every toolkit, so its few calls and constants are declared here. */
#include <pthread.h>

#include "base/library.h"
#include "base/toolkit.h"
#include "gpu/gpu.h"

enum { PLAIN, TRANSPOSED, ANY_ALGORITHM = -1 };

/* cudaDataType and cublasComputeType_t, by the type of the elements. Floats are multiplied as TF32. */
static const struct {
    int data, compute;
} types[ELEMENT_TYPE_COUNT] = {
    [ELEMENT_HALF] = {2, 68},
    [ELEMENT_BFLOAT16] = {14, 68},
    [ELEMENT_FLOAT] = {0, 77},
    [ELEMENT_DOUBLE] = {1, 70},
};

static struct {
    int (*create)(void **handle);
    int (*destroy)(void *handle);
    int (*set_stream)(void *handle, CUstream);
    int (*multiply)(void *handle, int a_order, int b_order, int m, int n, int k, const void *alpha,
                    const void *a, int a_type, int a_step, const void *b, int b_type, int b_step,
                    const void *beta, void *c, int c_type, int c_step, int compute, int algorithm);
    bool ready;
} cublas;

static void load_cublas(void) {
    const Import imports[] = {
        {"cublasCreate_v2", &cublas.create},
        {"cublasDestroy_v2", &cublas.destroy},
        {"cublasSetStream_v2", &cublas.set_stream},
        {"cublasGemmEx", &cublas.multiply},
    };
    Text path = {0};
    cublas.ready = toolkit_library("libcublas", &path) == STATUS_OK &&
                   library_load(text_string(&path), imports, LENGTH(imports)) == STATUS_OK;
    text_free(&path);
}

Status gpu_multiply(Device *device, StreamHandle *stream, View matrices, int size) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_cublas);
    Gpu *gpu = gpu_of(device);
    IN_CONTEXT(gpu);
    if (!cublas.ready || (!gpu->cublas && cublas.create(&gpu->cublas) != 0))
        return fail(STATUS_FORBIDDEN, "cuBLAS is not available");
    TRY(use_stream(gpu, stream_of(stream)));
    static const double wide[] = {1, 0};
    static const float narrow[] = {1, 0};
    bool is_double = matrices.type == ELEMENT_DOUBLE;
    const void *one = is_double ? (const void *)wide : narrow,
               *zero = is_double ? (const void *)(wide + 1) : narrow + 1;
    char *a = host_pointer(matrices.address);
    size_t bytes = (size_t)size * size * element_size(matrices.type);
    int type = types[matrices.type].data;
    if (cublas.set_stream(gpu->cublas, stream_of(stream)->handle) != 0 ||
        cublas.multiply(gpu->cublas, TRANSPOSED, PLAIN, size, size, size, one, a, type, size, a + bytes, type,
                        size, zero, a + 2 * bytes, type, size, types[matrices.type].compute,
                        ANY_ALGORITHM) != 0)
        return fail(STATUS_FORBIDDEN, "cuBLAS does not multiply %s on this GPU", element_name(matrices.type));
    return STATUS_OK;
}

void release_cublas(Gpu *gpu) {
    IN_CONTEXT(gpu);
    cublas.destroy(gpu->cublas);
}
