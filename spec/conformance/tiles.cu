// Kernels that stage tiles of various element types in shared memory.
#include <cuda_fp16.h>

#include "common.cuh"

KERNEL(convolution) {
    __shared__ float tile[20][20];
    int x = threadIdx.x % 16, y = threadIdx.x / 16;
    for (int i = threadIdx.x; i < 400; i += blockDim.x) {
        int row = i / 20 - 2, column = blockIdx.x * 16 + i % 20 - 2;
        tile[i / 20][i % 20] =
            row >= 0 && row < 16 && column >= 0 && column < 64 ? in[row * 64 + column] % 256 : 0;
    }
    __syncthreads();
    float sum = 0;
    for (int i = 0; i < 5; i++)
        for (int j = 0; j < 5; j++)
            sum += tile[y + i][x + j] * (0.01f * (i + 1) * (j + 2));
    ((float *)out)[y * 64 + blockIdx.x * 16 + x] = sum;
}
KERNEL(double_transpose) {
    __shared__ double plain[16][16], padded[16][17];
    int x = threadIdx.x % 16, y = threadIdx.x / 16;
    plain[y][x] = in[THREAD], padded[y][x] = in[THREAD + 1024];
    __syncthreads();
    ((double *)out)[THREAD] = plain[x][y] * 0.3 - padded[x][y];
}
KERNEL(swizzled_transpose) {
    __shared__ uint4 tile[32][8];
    int x = threadIdx.x % 8, y = threadIdx.x / 8;
    tile[y][x ^ y % 8] = ((const uint4 *)in)[THREAD];
    __syncthreads();
    int row = threadIdx.x % 32, column = threadIdx.x / 32;
    ((uint4 *)out)[THREAD] = tile[row][column ^ row % 8];
}
KERNEL(half_product) {
    __shared__ __half a[16][32], b[32][16];
    int x = threadIdx.x % 16, y = threadIdx.x / 16;
    for (int i = 0; i < 2; i++)
        a[y][x + 16 * i] = (int)(in[THREAD + 1024 * i] % 64) * 0.1f,
                      b[y + 16 * i][x] = (int)(in[THREAD + 2048 + 1024 * i] % 9);
    __syncthreads();
    float sum = 0;
    for (int k = 0; k < 32; k++)
        sum += __half2float(a[y][k]) * __half2float(b[k][x]);
    ((__half *)out)[THREAD] = sum;
}
KERNEL(large_register_tile) {
    __shared__ float a[8][128], b[8][128];
    int x = threadIdx.x % 16, y = threadIdx.x / 16;
    float sums[8][8] = {};
    for (int tile = 0; tile < 2 + pattern[0]; tile++) {
        uint4 bits = ((const uint4 *)in)[THREAD + 1024 * tile];
        int row = threadIdx.x / 2, first = threadIdx.x % 2 * 4;
        a[first][row] = bits.x % 9, a[first + 1][row] = bits.y % 9, a[first + 2][row] = bits.z % 9,
        a[first + 3][row] = bits.w % 9;
        ((float4 *)b)[threadIdx.x] = {bits.x % 7 * 0.3f, bits.y % 7 * 0.3f, bits.z % 7 * 0.3f,
                                      bits.w % 7 * 0.3f};
        __syncthreads();
        for (int k = 0; k < 8; k++)
            for (int i = 0; i < 8; i++)
                for (int j = 0; j < 8; j++)
                    sums[i][j] += a[k][8 * y + i] * b[k][8 * x + j];
        __syncthreads();
    }
    for (int i = 0; i < 8; i++)
        for (int j = 0; j < 4; j++)
            ((float *)out)[THREAD + 1024 * (4 * i + j)] = sums[i][j] + sums[i][j + 4];
}
KERNEL(game_of_life) {
    __shared__ unsigned char cells[2][16][16];
    int x = threadIdx.x % 16, y = threadIdx.x / 16;
    cells[0][y][x] = in[THREAD] & 1;
    for (int step = 0; step < 3; step++) {
        __syncthreads();
        int neighbours = 0;
        for (int i = 0; i < 9; i++)
            neighbours += i == 4 ? 0 : cells[step % 2][(y + i / 3 + 15) % 16][(x + i % 3 + 15) % 16];
        cells[1 - step % 2][y][x] = neighbours == 3 || (neighbours == 2 && cells[step % 2][y][x]);
    }
    ((unsigned char *)out)[THREAD] = cells[1][y][x];
}
KERNEL(butterflies) {
    __shared__ float2 s[512];
    for (int i = threadIdx.x; i < 512; i += 256)
        s[i] = {in[blockIdx.x * 512 + i] % 100 * 0.01f, 0};
    for (int span = 1; span < 512; span *= 2) {
        __syncthreads();
        int i = threadIdx.x / span * 2 * span + threadIdx.x % span;
        float2 a = s[i], b = s[i + span], turned = {0.6f * b.x - 0.8f * b.y, 0.8f * b.x + 0.6f * b.y};
        s[i] = {a.x + turned.x, a.y + turned.y};
        s[i + span] = {a.x - turned.x, a.y - turned.y};
    }
    __syncthreads();
    ((float2 *)out)[THREAD] = s[2 * threadIdx.x];
}
KERNEL(arg_max) {
    struct Best {
        unsigned value;
        int index;
    };
    __shared__ Best best[256];
    Best own = {0, -1};
    for (int i = THREAD; i < 7777; i += 1024)
        if (in[i] > own.value)
            own = {in[i], i};
    best[threadIdx.x] = own;
    for (int step = blockDim.x / 2; step; step /= 2) {
        __syncthreads();
        if (threadIdx.x < step && best[threadIdx.x + step].value > best[threadIdx.x].value)
            best[threadIdx.x] = best[threadIdx.x + step];
    }
    if (threadIdx.x == 0)
        out[blockIdx.x] = best[0].index;
}
KERNEL(matrix_vector) {
    extern __shared__ float vector[];
    int columns = 203 + pattern[0];
    if (threadIdx.x < columns)
        vector[threadIdx.x] = in[9000 + threadIdx.x] % 10;
    __syncthreads();
    float sum = 0;
    for (int j = threadIdx.x % 32; j < columns; j += 32)
        sum += in[THREAD / 32 * columns + j] % 100 * vector[j];
    for (int step = 16; step; step /= 2)
        sum += __shfl_down_sync(~0u, sum, step);
    if (threadIdx.x % 32 == 0)
        ((float *)out)[THREAD / 32] = sum;
}
KERNEL(nearest_centre) {
    __shared__ float3 centres[10];
    if (threadIdx.x < 10)
        centres[threadIdx.x] = {in[threadIdx.x] % 50 * 1.f, in[threadIdx.x + 10] % 50 * 1.f,
                                in[threadIdx.x + 20] % 50 * 1.f};
    __syncthreads();
    uint3 bits = ((const uint3 *)in)[THREAD + 10];
    float least = 1e30f;
    int nearest = 0;
    for (int i = 0; i < 10; i++) {
        float dx = centres[i].x - bits.x % 50, dy = centres[i].y - bits.y % 50,
              dz = centres[i].z - bits.z % 50;
        float distance = dx * dx + dy * dy + dz * dz;
        if (distance < least)
            least = distance, nearest = i;
    }
    out[THREAD] = nearest;
    atomicAdd(out + 1024 + nearest, 1);
}
KERNEL(heat_steps) {
    __shared__ float u[2][258];
    int t = threadIdx.x + 1;
    u[0][t] = in[THREAD] % 1000;
    if (t < 3)
        u[0][(t - 1) * 257] = u[1][(t - 1) * 257] = 0;
    for (int step = 0; step < 6 + pattern[0]; step++) {
        __syncthreads();
        const float *old = u[step % 2];
        u[1 - step % 2][t] = old[t] + 0.2f * (old[t - 1] - 2 * old[t] + old[t + 1]);
    }
    ((float *)out)[THREAD] = u[0][t];
}
