// cuBLAS's C = A * B in full FP32, as a row to compare with.
#include <cublas_v2.h>
#include <stdexcept>

void matmul_cublas(const float *a, const float *b, float *c, int n, cudaStream_t stream) {
    static cublasHandle_t handle;
    const float one = 1, zero = 0;
    // cuBLAS stores by columns, so it is asked for the transpose: B' * A'.
    if ((!handle && cublasCreate(&handle)) || cublasSetStream(handle, stream) ||
        cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, b, n, a, n, &zero, c, n))
        throw std::runtime_error("cuBLAS failed");
}
