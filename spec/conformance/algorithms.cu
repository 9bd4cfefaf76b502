// Whole kernels, as people write them.
#include "common.cuh"

KERNEL(interleaved_sum) {
    __shared__ unsigned s[256];
    unsigned t = threadIdx.x;
    s[t] = in[THREAD];
    for (unsigned step = 1; step < blockDim.x; step *= 2) {
        __syncthreads();
        if (2 * step * t < blockDim.x)
            s[2 * step * t] += s[2 * step * t + step];
    }
    if (t == 0)
        out[blockIdx.x] = s[0];
}
KERNEL(volatile_sum) {
    __shared__ unsigned s[256];
    unsigned t = threadIdx.x;
    s[t] = in[THREAD];
    __syncthreads();
    for (unsigned step = 128; step > 32; step /= 2) {
        if (t < step)
            s[t] += s[t + step];
        __syncthreads();
    }
    volatile unsigned *v = s;
    if (t < 32)
        for (unsigned step = 32; step; step /= 2)
            v[t] += v[t + step];
    if (t == 0)
        out[blockIdx.x] = s[0];
}
KERNEL(prefix_sum) {
    __shared__ unsigned s[2][256];
    unsigned t = threadIdx.x, side = 0;
    s[0][t] = in[THREAD];
    for (unsigned step = 1; step < blockDim.x; step *= 2, side ^= 1) {
        __syncthreads();
        s[side ^ 1][t] = s[side][t] + (t >= step ? s[side][t - step] : 0);
    }
    out[THREAD] = s[side][t];
}
KERNEL(bitonic_sort) {
    __shared__ unsigned s[256];
    unsigned t = threadIdx.x;
    s[t] = in[THREAD];
    for (unsigned size = 2; size <= blockDim.x; size *= 2)
        for (unsigned step = size / 2; step; step /= 2) {
            __syncthreads();
            if ((t ^ step) > t) {
                unsigned a = s[t], b = s[t ^ step];
                if ((a > b) == !(t & size))
                    s[t] = b, s[t ^ step] = a;
            }
        }
    __syncthreads();
    out[THREAD] = s[t];
}
KERNEL(histogram) {
    __shared__ unsigned bins[256];
    bins[threadIdx.x] = 0;
    __syncthreads();
    atomicAdd(bins + ((const unsigned char *)in)[THREAD], 1);
    __syncthreads();
    atomicAdd(out + threadIdx.x, bins[threadIdx.x]);
}
KERNEL(stencil) {
    __shared__ float s[258];
    for (int i = threadIdx.x; i < 258; i += 256)
        s[i] = in[blockIdx.x * 256 + i] % 1000;
    __syncthreads();
    ((float *)out)[THREAD] = 0.3f * s[threadIdx.x] - 0.7f * s[threadIdx.x + 1] + 0.3f * s[threadIdx.x + 2];
}
KERNEL(register_blocked_product) {
    __shared__ float a[8][64], b[8][64];
    int x = threadIdx.x % 16, y = threadIdx.x / 16;
    float sums[4][4] = {};
    for (int i = threadIdx.x; i < 512; i += 256)
        a[i / 64][i % 64] = in[i] % 100 * 0.1f, b[i / 64][i % 64] = in[i + 512] % 7;
    __syncthreads();
    for (int k = 0; k < 8; k++)
        for (int i = 0; i < 4; i++)
            for (int j = 0; j < 4; j++)
                sums[i][j] += a[k][4 * y + i] * b[k][4 * x + j];
    for (int i = 0; i < 16; i++)
        ((float *)out)[blockIdx.x * 4096 + (4 * y + i / 4) * 64 + 4 * x + i % 4] = sums[i / 4][i % 4];
}
KERNEL(work_efficient_scan) {
    __shared__ unsigned s[512];
    int t = threadIdx.x, offset = 1;
    s[2 * t] = in[2 * THREAD], s[2 * t + 1] = in[2 * THREAD + 1];
    for (int active = 256; active; active /= 2, offset *= 2) {
        __syncthreads();
        if (t < active)
            s[offset * (2 * t + 2) - 1] += s[offset * (2 * t + 1) - 1];
    }
    if (t == 0)
        s[511] = 0;
    for (int active = 1; active < 512; active *= 2) {
        offset /= 2;
        __syncthreads();
        if (t < active) {
            unsigned left = s[offset * (2 * t + 1) - 1];
            s[offset * (2 * t + 1) - 1] = s[offset * (2 * t + 2) - 1];
            s[offset * (2 * t + 2) - 1] += left;
        }
    }
    __syncthreads();
    out[2 * THREAD] = s[2 * t], out[2 * THREAD + 1] = s[2 * t + 1];
}
KERNEL(sparse_product) {
    unsigned sum = 0;
    for (unsigned i = THREAD * 8; i < THREAD * 8 + in[THREAD] % 9; i++)
        sum += in[i] * in[in[i + 8192] % 4096];
    out[THREAD] = sum;
}
KERNEL(binary_search) {
    unsigned low = 0, high = 5000, key = in[THREAD];
    while (low < high) {
        unsigned middle = (low + high) / 2;
        if (in[middle] < key)
            low = middle + 1;
        else
            high = middle;
    }
    out[THREAD] = low;
}
KERNEL(column_blocked_product) {
    __shared__ unsigned a[64][8], b[8][32];
    int x = threadIdx.x % 32, y = threadIdx.x / 32;
    unsigned sums[8] = {};
    for (int tile = 0; tile < 2 + pattern[0]; tile++) {
        a[threadIdx.x / 8][x % 8] = a[32 + threadIdx.x / 8][x % 8] = in[THREAD + 1024 * tile];
        b[y][x] = in[THREAD + 4096 + 1024 * tile];
        __syncthreads();
        for (int k = 0; k < 8; k++)
            for (int i = 0; i < 8; i++)
                sums[i] += a[8 * y + i][k] * b[k][x];
        __syncthreads();
    }
    for (int i = 0; i < 8; i++)
        out[THREAD + 1024 * i] = sums[i];
}
KERNEL(shared_counters) {
    __shared__ unsigned total, largest, count;
    __shared__ u64 wide[32];
    total = largest = count = wide[threadIdx.x % 32] = 0;
    __syncthreads();
    unsigned v = in[THREAD];
    atomicAdd(&total, v), atomicMax(&largest, v);
    if (v % 3)
        atomicAdd(&count, 1);
    atomicExch(wide + v % 32, v % 32);
    __syncthreads();
    out[THREAD] = total ^ largest ^ count ^ wide[v % 32];
}
