// Transposes an n x n matrix, with its shape left to a sweep. A block of TILE x ROWS threads moves one square
// of TILE x TILE elements, and PAD extra words in each row of its buffer shift the columns over the banks.

__global__ void transpose(const float *source, float *target, int n) {
    __shared__ float buffer[TILE * (TILE + PAD)];
    const int across = blockIdx.x * TILE, down = blockIdx.y * TILE, lane = threadIdx.x;
    source += down * n + across + lane;
    target += across * n + down + lane;

    for (int pass = 0; pass < TILE / ROWS; pass++) {
        int line = pass * ROWS + threadIdx.y;
        buffer[line * (TILE + PAD) + lane] = source[line * n];
    }
    __syncthreads();
    for (int pass = 0; pass < TILE / ROWS; pass++) {
        int line = pass * ROWS + threadIdx.y;
        target[line * n] = buffer[lane * (TILE + PAD) + line];
    }
}
