// Float kernels as people write them. They are also compiled with --use_fast_math. Those named approximate_
// use instructions whose last bits PTX leaves open.
#include "common.cuh"

__device__ inline float sample(const unsigned *in, int index) {
    return (int)(in[index] % 2001 - 1000) * 0.002f;
}

__device__ inline float warp_sum(float value) {
    for (int step = 16; step; step /= 2)
        value += __shfl_xor_sync(~0u, value, step);
    return value;
}

KERNEL(special_values) {
    Columns put(out);
    float a = real(in, 0), b = real(in, 1), c = real(in, 2);
    put(a + b, a - b, a * b, fmaf(a, b, c), fminf(a, b), fmaxf(a, b), (a < b) + 2 * (a == b), (int)a,
        (double)a, (float)long_real(in, 0), floorf(a));
}
KERNEL(complex_product) {
    float2 a = {sample(in, THREAD), sample(in, THREAD + 1024)},
           b = {sample(in, THREAD + 2048), sample(in, 7)};
    ((float2 *)out)[THREAD] = {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x};
}
KERNEL(mandelbrot) {
    float cx = THREAD % 32 * 0.08f - 2, cy = THREAD / 32 * 0.07f - 1.1f, x = 0, y = 0;
    int steps = 0;
    for (; steps < 60 && x * x + y * y < 4; steps++) {
        float next = x * x - y * y + cx;
        y = 2 * x * y + cy;
        x = next;
    }
    Columns put(out);
    put(steps, x, y);
}
KERNEL(compensated_sum) {
    float sum = 0, lost = 0;
    for (int i = 0; i < 12; i++) {
        float term = sample(in, THREAD + 1024 * i) * 1.1f - lost, next = sum + term;
        lost = (next - sum) - term;
        sum = next;
    }
    Columns put(out);
    put(sum, -lost);
}
KERNEL(tiled_product) {
    __shared__ float a[16][16], b[16][16];
    int x = threadIdx.x % 16, y = threadIdx.x / 16;
    float sum = 0;
    for (int tile = 0; tile < 3; tile++) {
        a[y][x] = sample(in, (blockIdx.x * 16 + y) * 48 + tile * 16 + x);
        b[y][x] = sample(in, 4096 + (tile * 16 + y) * 16 + x);
        __syncthreads();
        for (int k = 0; k < 16; k++)
            sum += a[y][k] * b[k][x];
        __syncthreads();
    }
    ((float *)out)[THREAD] = sum;
}
KERNEL(vector_product) {
    __shared__ float4 a[8][16], b[8][16];
    int x = threadIdx.x % 16, y = threadIdx.x / 16;
    uint4 bits = ((const uint4 *)in)[THREAD];
    (y < 8 ? a : b)[y % 8][x] = {bits.x % 99 * 0.1f, bits.y % 99 * 0.1f, bits.z % 99 * 0.1f,
                                 bits.w % 99 * 0.1f};
    __syncthreads();
    float4 sums[4] = {};
#pragma unroll
    for (int k = 0; k < 8; k++) {
        float4 u = a[k][y], v = b[k][x];
        float left[] = {u.x, u.y, u.z, u.w};
        for (int i = 0; i < 4; i++)
            sums[i] = {sums[i].x + left[i] * v.x, sums[i].y + left[i] * v.y, sums[i].z + left[i] * v.z,
                       sums[i].w + left[i] * v.w};
    }
    for (int i = 0; i < 4; i++)
        ((float4 *)out)[blockIdx.x * 1024 + (4 * y + i) * 16 + x] = sums[i];
}
KERNEL(approximate_softmax) {
    float value = sample(in, THREAD), largest = value;
    for (int step = 16; step; step /= 2)
        largest = fmaxf(largest, __shfl_xor_sync(~0u, largest, step));
    value = expf(value - largest);
    ((float *)out)[THREAD] = value / warp_sum(value);
}
KERNEL(approximate_layer_norm) {
    __shared__ float2 partial[8];
    float value = sample(in, THREAD), sum = warp_sum(value), squares = warp_sum(value * value);
    if (threadIdx.x % 32 == 0)
        partial[threadIdx.x / 32] = {sum, squares};
    __syncthreads();
    sum = squares = 0;
    for (int i = 0; i < 8; i++)
        sum += partial[i].x, squares += partial[i].y;
    float mean = sum / 256;
    ((float *)out)[THREAD] = (value - mean) * rsqrtf(squares / 256 - mean * mean + 1e-5f);
}
KERNEL(approximate_gelu) {
    float x = sample(in, THREAD);
    ((float *)out)[THREAD] = 0.5f * x * (1 + tanhf(0.7978846f * (x + 0.044715f * x * x * x)));
}
KERNEL(approximate_gravity) {
    __shared__ float4 bodies[64];
    if (threadIdx.x < 64)
        bodies[threadIdx.x] = {sample(in, threadIdx.x), sample(in, threadIdx.x + 64),
                               sample(in, threadIdx.x + 128), 1};
    __syncthreads();
    float pull = 0, x = sample(in, THREAD + 1024);
    for (int i = 0; i < 64; i++) {
        float4 body = bodies[i];
        pull += body.w / sqrtf((body.x - x) * (body.x - x) + body.y * body.y + body.z * body.z + 0.1f);
    }
    ((float *)out)[THREAD] = pull;
}
KERNEL(approximate_logarithm) {
    ((float *)out)[THREAD] = logf(sample(in, THREAD) + 3);
}
KERNEL(approximate_sine) {
    ((float *)out)[THREAD] = sinf(sample(in, THREAD));
}
KERNEL(approximate_power) {
    ((float *)out)[THREAD] = powf(sample(in, THREAD) + 3, sample(in, THREAD + 1024));
}
