// Kernels for the roofline.

__global__ void vector_add(const float *__restrict__ a, const float *__restrict__ b, float *__restrict__ sum,
                           int n) {
    int index = blockDim.x * blockIdx.x + threadIdx.x;
    if (index < n)
        sum[index] = a[index] + b[index];
}

// STEPS multiply-adds for each float that it reads and writes: STEPS / 4 FLOPs for each byte. A thread takes
// four.
template <int STEPS>
__global__ void iterate(const float4 *__restrict__ in, float4 *__restrict__ out, float keep) {
    int index = blockDim.x * blockIdx.x + threadIdx.x;
    float4 v = in[index];
    float rest = 1 - keep;
#pragma unroll
    for (int step = 0; step < STEPS; step++)
        v = {v.x * keep + rest, v.y * keep + rest, v.z * keep + rest, v.w * keep + rest};
    out[index] = v;
}
