// One warp in which lane l uses element pattern[l], or is idle where that is negative. Each line makes one
// kind of access, and is counted by itself.
#include "common.cuh"

KERNEL(patterns) {
    __shared__ uint4 tile[1088];
    volatile unsigned own[1088];
#pragma unroll 1
    for (int j = threadIdx.x; j < 1088; j += 32)
        tile[j] = ((const uint4 *)in)[j];
#pragma unroll 1
    for (int j = 0; j < 1088; j++)
        own[j] = j;
    __syncthreads();
    int i = pattern[threadIdx.x];
    if (i < 0)
        return;
    unsigned lanes = __activemask(), sum = 0, v = i + 1;
    uint2 two, pair = {v, v + 1};
    uint4 four, quad = {v, v + 1, v + 2, v + 3};

    sum += ((const unsigned char *)in)[i];
    sum += ((const unsigned short *)in)[i];
    sum += in[i];
    two = ((const uint2 *)in)[i];
    four = ((const uint4 *)in)[i];
    sum += (two.x ^ two.y) + (four.x ^ four.y ^ four.z ^ four.w);

    sum += ((unsigned char *)tile)[i];
    sum += ((unsigned short *)tile)[i];
    sum += ((unsigned *)tile)[i];
    two = ((uint2 *)tile)[i];
    four = tile[i];
    sum += (two.x ^ two.y) + (four.x ^ four.y ^ four.z ^ four.w);
    sum += own[i];

    ((unsigned char *)(out + 1024))[i] = v;
    ((unsigned short *)(out + 2048))[i] = v;
    (out + 3072)[i] = v;
    ((uint2 *)(out + 5120))[i] = pair;
    ((uint4 *)(out + 8192))[i] = quad;
    atomicAdd(out + 13312 + i, sum);

    __syncwarp(lanes);
    tile[i] = quad;
    __syncwarp(lanes);
    ((uint2 *)tile)[i] = pair;
    __syncwarp(lanes);
    ((unsigned *)tile)[i] = v;
    __syncwarp(lanes);
    ((unsigned short *)tile)[i] = v;
    __syncwarp(lanes);
    ((unsigned char *)tile)[i] = v;
    __syncwarp(lanes);
    atomicAdd((unsigned *)tile + i, sum);
    __syncwarp(lanes);
    atomicAdd((unsigned *)tile + i, 1);
    __syncwarp(lanes);
    atomicMax((unsigned *)tile + i, sum);
    __syncwarp(lanes);
    out[threadIdx.x] = sum + ((unsigned *)tile)[i];
}
