// Sums each row of a matrix that is stored row by row.

// A thread for each row: the threads of a warp read addresses that are a whole row apart.
__global__ void row_sum_by_thread(const float *matrix, float *sums, int rows, int columns) {
    int row = blockDim.x * blockIdx.x + threadIdx.x;
    if (row < rows) {
        const float *values = matrix + (size_t)row * columns;
        float sum = 0;
        for (int column = 0; column < columns; column++)
            sum += values[column];
        sums[row] = sum;
    }
}

// A warp for each row: its threads read neighbouring addresses.
__global__ void row_sum_by_warp(const float *matrix, float *sums, int rows, int columns) {
    int row = (blockDim.x * blockIdx.x + threadIdx.x) / 32;
    int lane = threadIdx.x % 32;
    if (row < rows) {
        const float *values = matrix + (size_t)row * columns;
        float sum = 0;
        for (int column = lane; column < columns; column += 32)
            sum += values[column];
        for (int distance = 16; distance > 0; distance /= 2)
            sum += __shfl_xor_sync(0xFFFFFFFF, sum, distance);
        if (lane == 0)
            sums[row] = sum;
    }
}
