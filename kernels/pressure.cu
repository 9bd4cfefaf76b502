// Each thread mixes 64 values with each other, round after round. All of them are alive throughout, so those
// that find no register go to local memory.
constexpr int VALUES = 64;

__global__ void mix(const float *__restrict__ in, float *__restrict__ out, int rounds) {
    int index = blockDim.x * blockIdx.x + threadIdx.x, threads = gridDim.x * blockDim.x;
    float values[VALUES];
#pragma unroll
    for (int i = 0; i < VALUES; i++)
        values[i] = in[i * threads + index];
    for (int round = 0; round < rounds; round++) {
#pragma unroll
        for (int i = 0; i < VALUES; i++)
            values[i] = values[i] * values[(i + 17) % VALUES] + 0.1f;
    }
#pragma unroll
    for (int i = 0; i < VALUES; i++)
        out[i * threads + index] = values[i];
}
