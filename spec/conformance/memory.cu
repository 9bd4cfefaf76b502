// Access patterns. In the first kernels, lane l of one warp uses element pattern(p, l), if bit l of q is set.
#include "common.cuh"

__device__ int pattern(int p, const unsigned *in) {
    int l = threadIdx.x;
    switch (p) {
    case -1:
        return l / 2;
    case -2:
        return l / 4;
    case -3:
        return l % 2;
    case -4:
        return l % 8;
    case -5:
        return l % 16;
    case -6:
        return l / 4 * 2 + l % 2;
    case -7:
        return l < 16 ? l / 2 : l / 4 * 2 + l % 2;
    case -8:
        return l / 2 * 8;
    case -9:
        return l / 8 * 32;
    case -10:
        return 31 - l;
    case -11:
        return l + 3;
    case -12:
        return in[l] % 256;
    case -13:
        return in[l] % 16;
    case -14:
        return l / 16 * 32;
    default:
        return l * p;
    }
}

template <class T> __device__ unsigned fold(T value) {
    return value;
}
template <> __device__ unsigned fold(uint2 v) {
    return v.x ^ v.y;
}
template <> __device__ unsigned fold(uint4 v) {
    return v.x ^ v.y ^ v.z ^ v.w;
}
template <class T> __device__ T spread(unsigned v) {
    return v;
}
template <> __device__ uint2 spread(unsigned v) {
    return {v, v + 1};
}
template <> __device__ uint4 spread(unsigned v) {
    return {v, v + 1, v + 2, v + 3};
}

#define PATTERNS(bytes, T)                                                                                   \
    KERNEL(global_load_##bytes) {                                                                            \
        int i = pattern(p, in);                                                                              \
        if (q >> threadIdx.x & 1)                                                                            \
            out[threadIdx.x] = fold(((const T *)in)[i]);                                                     \
    }                                                                                                        \
    KERNEL(global_store_##bytes) {                                                                           \
        int i = pattern(p, in);                                                                              \
        if (q >> threadIdx.x & 1)                                                                            \
            ((T *)out)[i] = spread<T>(i);                                                                    \
    }                                                                                                        \
    KERNEL(shared_load_##bytes) {                                                                            \
        __shared__ T tile[1088];                                                                             \
        _Pragma("unroll 1") for (int i = threadIdx.x; i < 1088; i += 32) tile[i] = spread<T>(i);             \
        __syncthreads();                                                                                     \
        int i = pattern(p, in);                                                                              \
        if (q >> threadIdx.x & 1)                                                                            \
            out[threadIdx.x] = fold(tile[i]);                                                                \
    }                                                                                                        \
    KERNEL(shared_store_##bytes) {                                                                           \
        __shared__ T tile[1088];                                                                             \
        int i = pattern(p, in);                                                                              \
        if (q >> threadIdx.x & 1)                                                                            \
            tile[i] = spread<T>(i);                                                                          \
        __syncthreads();                                                                                     \
        if (threadIdx.x == __ffs(q) - 1)                                                                     \
            out[0] = *(volatile unsigned char *)&tile[i];                                                    \
    }
PATTERNS(1, unsigned char)
PATTERNS(2, unsigned short)
PATTERNS(4, unsigned)
PATTERNS(8, uint2)
PATTERNS(16, uint4)

KERNEL(global_atomic) {
    int i = pattern(p, in);
    if (q >> threadIdx.x & 1)
        atomicAdd(out + i, threadIdx.x);
}
KERNEL(shared_atomic) {
    __shared__ unsigned bins[1088];
#pragma unroll 1
    for (int i = threadIdx.x; i < 1088; i += 32)
        bins[i] = 0;
    __syncthreads();
    int i = pattern(p, in);
    if (q >> threadIdx.x & 1)
        atomicAdd(bins + i, in[threadIdx.x]);
    __syncthreads();
    out[threadIdx.x] = bins[threadIdx.x];
}

// Each thread reads `Words` neighbouring words from `Stride * thread + First`, which ptxas may merge.
template <int Stride, int First, int Words> __device__ void neighbours(const unsigned *in, unsigned *out) {
    __shared__ unsigned tile[512];
    tile[threadIdx.x] = in[threadIdx.x];
    __syncthreads();
    unsigned sum = 0;
    for (int i = 0; i < Words; i++)
        sum = sum * 3 + tile[threadIdx.x % 32 * Stride + First + i];
    out[threadIdx.x] = sum;
}
KERNEL(merge_two) {
    neighbours<2, 0, 2>(in, out);
}
KERNEL(merge_three) {
    neighbours<4, 0, 3>(in, out);
}
KERNEL(merge_four) {
    neighbours<4, 0, 4>(in, out);
}
KERNEL(merge_offset) {
    neighbours<8, 1, 6>(in, out);
}
KERNEL(merge_unaligned) {
    neighbours<3, 0, 3>(in, out);
}
KERNEL(merge_broadcast) {
    neighbours<0, 0, 10>(in, out);
}
KERNEL(merge_stores) {
    __shared__ unsigned tile[2048];
    for (int i = 0; i < 4; i++)
        tile[threadIdx.x * 4 + i] = in[i] + threadIdx.x;
    __syncthreads();
    out[threadIdx.x] = tile[threadIdx.x];
}

KERNEL(ragged_loop) {
    unsigned sum = 0;
#pragma unroll 1
    for (unsigned i = 0; i < in[THREAD] % 13; i++)
        sum += in[THREAD * 3 + i * 37];
    out[THREAD] = sum;
}
KERNEL(ragged_unrolled) {
    unsigned sum = 0;
    for (int i = THREAD; i < 5000; i += 1024)
        sum += in[i];
    out[THREAD] = sum;
}
KERNEL(array_of_structs) {
    struct Particle {
        float x, y, z;
        short kind;
        char flag;
    };
    Particle particle = ((const Particle *)in)[THREAD];
    out[THREAD * 3] = __float_as_uint(particle.y) + particle.kind + particle.flag;
}
KERNEL(local_array) {
    unsigned table[24];
    for (int i = 0; i < 24; i++)
        table[i] = in[i] * THREAD;
    table[in[THREAD] % 24] += 5;
    out[THREAD] = table[THREAD % 24];
}
__device__ __noinline__ unsigned dereference(const unsigned *pointer) {
    return *pointer + __isShared(pointer) + 2 * __isGlobal(pointer);
}
KERNEL(generic_pointers) {
    extern __shared__ unsigned dynamic[];
    __shared__ unsigned fixed[256];
    unsigned own[2] = {in[1] + THREAD, in[2]};
    dynamic[threadIdx.x] = in[THREAD], fixed[threadIdx.x] = THREAD;
    __syncthreads();
    const unsigned *choices[] = {in + THREAD, dynamic + 255 - threadIdx.x, fixed + threadIdx.x / 2, own + p};
    out[THREAD] = dereference(choices[THREAD % 4]);
}
__device__ int primes[] = {2, 3, 5, 7, 11};
__device__ int *third_prime = primes + 2;
__device__ const char *words[] = {"warp", "lane"};
__constant__ double weights[3] = {0.25, -1.5, 1e10};
KERNEL(module_variables) {
    out[THREAD] = primes[THREAD % 5] + *third_prime + words[THREAD % 2][THREAD % 4] +
                  (long long)(weights[THREAD % 3] * 8);
}
