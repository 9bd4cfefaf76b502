// Transposes an n x n matrix through a tile in shared memory. Launch blocks of 32 x 8 threads, one for each
// tile. With PAD = 0 a column of the tile lies in one bank; with PAD = 1 it is spread over all 32.
#ifndef PAD
#define PAD 0
#endif

constexpr int TILE = 32, ROWS = 8;

__global__ void transpose(const float *in, float *out, int n) {
    __shared__ float tile[TILE][TILE + PAD];
    int left = blockIdx.x * TILE, top = blockIdx.y * TILE;

    for (int step = 0; step < TILE; step += ROWS) {
        int row = threadIdx.y + step;
        tile[row][threadIdx.x] = in[(top + row) * n + left + threadIdx.x];
    }
    __syncthreads();
    for (int step = 0; step < TILE; step += ROWS) {
        int row = threadIdx.y + step;
        out[(left + row) * n + top + threadIdx.x] = tile[threadIdx.x][row];
    }
}
