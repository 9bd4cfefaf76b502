// Kernels that are limited by one thing alone.

// Arithmetic: a polynomial of degree 64 * rounds at four points, with one store at the end.
__global__ void polynomial(float *out, float coefficient, int rounds) {
    int index = blockDim.x * blockIdx.x + threadIdx.x;
    float x = index * 1e-9f, sums[4] = {1, 2, 3, 4};
    for (int round = 0; round < rounds; round++) {
#pragma unroll
        for (int step = 0; step < 4 * 64; step++)
            sums[step % 4] = sums[step % 4] * x + coefficient;
    }
    out[index] = (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

// Latency: each load needs the result of the last.
__global__ void chase(const int *next, int *out, int steps) {
    int at = threadIdx.x;
    for (int step = 0; step < steps; step++)
        at = next[at];
    out[threadIdx.x] = at;
}
