// Address spaces, ragged loops, and accesses that ptxas merges, narrows or drops.
#include "common.cuh"

// Each thread reads `Words` neighbouring words from `Stride * thread + First`, which ptxas may merge.
template <int Stride, int First, int Words> __device__ void neighbours(const unsigned *in, unsigned *out) {
    __shared__ unsigned tile[256];
    tile[threadIdx.x] = in[threadIdx.x];
    __syncthreads();
    unsigned sum = 0;
    for (int i = 0; i < Words; i++)
        sum = sum * 3 + tile[threadIdx.x % 32 * Stride + First + i];
    out[THREAD] = sum;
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
    out[THREAD] = tile[threadIdx.x];
}
KERNEL(merge_updates) {
    __shared__ unsigned tile[1024];
    for (int i = 0; i < 4; i++)
        tile[i * 256 + threadIdx.x] = in[i * 256 + threadIdx.x];
    __syncthreads();
    for (int i = 0; i < 4; i++)
        tile[threadIdx.x * 4 + i] += blockIdx.x;
    __syncthreads();
    out[THREAD] = tile[threadIdx.x];
}
KERNEL(merge_in_loop) {
    __shared__ unsigned tile[1024];
    for (int i = 0; i < 4; i++)
        tile[i * 256 + threadIdx.x] = in[i * 256 + threadIdx.x];
    __syncthreads();
    unsigned sum = 0;
    for (int i = 0; i < 30 + pattern[0]; i++)
        sum += tile[threadIdx.x % 32 * 32 + i];
    out[THREAD] = sum;
}
KERNEL(narrowed_loads) {
    uint4 first = ((const uint4 *)in)[THREAD], second = __ldg((const uint4 *)in + 1024 + THREAD),
          third = __ldg((const uint4 *)in + 2048 + THREAD);
    out[THREAD] = first.x * first.z + second.y + third.z * third.w;
}
KERNEL(idle_warps) {
    __shared__ unsigned tile[32];
    if (threadIdx.x < 32)
        tile[threadIdx.x] = in[THREAD];
    __syncthreads();
    if (threadIdx.x % 64 == 0)
        out[THREAD] = tile[threadIdx.x / 64];
    __syncthreads();
    out[THREAD + 1024] = 1;
}
KERNEL(transpose) {
    __shared__ unsigned tile[32][32];
    int x = threadIdx.x % 32, y = threadIdx.x / 32;
    for (int j = 0; j < 32; j += 8)
        tile[y + j][x] = in[(y + j) * 128 + blockIdx.x * 32 + x];
    __syncthreads();
    for (int j = 0; j < 32; j += 8)
        out[(blockIdx.x * 32 + y + j) * 32 + x] = tile[x][y + j];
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
    const unsigned *choices[] = {in + THREAD, dynamic + 255 - threadIdx.x, fixed + threadIdx.x / 2,
                                 own + pattern[0]};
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
