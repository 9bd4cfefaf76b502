// Kernels that come as near to a device's ceilings as a kernel can.

// One 16-byte element for each thread.
__global__ void copy(const float4 *__restrict__ from, float4 *__restrict__ to) {
    size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
    to[i] = from[i];
}

// LOADS elements for each thread, all in flight together. The data is never negative.
__global__ void read(const float4 *__restrict__ from, float *sink) {
    from += blockIdx.x * (size_t)blockDim.x * LOADS + threadIdx.x;
    float total = 0;
#pragma unroll
    for (int i = 0; i < LOADS; i++) {
        float4 value = from[i * blockDim.x];
        total += (value.x + value.y) + (value.z + value.w);
    }
    if (total < 0)
        *sink = total;
}

// CHAINS independent runs of rounds * STEPS fused multiply-adds for each thread.
template <class Real> __global__ void multiply_add(Real *sink, Real scale, Real offset, int rounds) {
    Real values[CHAINS];
#pragma unroll
    for (int chain = 0; chain < CHAINS; chain++)
        values[chain] = threadIdx.x + chain;
#pragma unroll 1
    for (int round = 0; round < rounds; round++) {
#pragma unroll
        for (int step = 0; step < STEPS * CHAINS; step++)
            values[step % CHAINS] = fma(values[step % CHAINS], scale, offset);
    }
    Real total = 0;
#pragma unroll
    for (int chain = 0; chain < CHAINS; chain++)
        total += values[chain];
    if (total < 0)
        *sink = total;
}
