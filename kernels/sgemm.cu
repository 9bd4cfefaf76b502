// C = A * B for n x n matrices, where n is a multiple of 128. A block computes ROWS x COLUMNS of C, and each
// of its threads keeps 8 x WIDTH of them in registers, so one read from shared memory feeds many
// multiply-adds. Launch blocks of 128 threads, in a grid of {n / 128, n / 128}.

constexpr int ROWS = 128, COLUMNS = 128, DEPTH = 8, WIDTH = 16;
constexpr int THREADS = ROWS * COLUMNS / (8 * WIDTH);
constexpr int A_LOADS = ROWS * DEPTH / 4 / THREADS, B_LOADS = COLUMNS * DEPTH / 4 / THREADS;

__global__ void __launch_bounds__(THREADS, 2)
    matmul_registers(const float *__restrict__ a, const float *__restrict__ b, float *__restrict__ c, int n) {
    // Two of each, so that the next tiles are stored while these are read. A's are stored transposed.
    __shared__ __align__(16) float a_tiles[2][DEPTH][ROWS + 4], b_tiles[2][DEPTH][COLUMNS];

    // A warp's threads form a grid of 8 x 4, and each takes squares of 4 x 4, side by side with its
    // neighbours'.
    int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    int row = warp % (ROWS / 64) * 64 + lane / 4 * 4;
    int column = warp / (ROWS / 64) * (4 * WIDTH) + lane % 4 * 4;

    int a_row = threadIdx.x / (DEPTH / 4), a_column = threadIdx.x % (DEPTH / 4) * 4;
    int b_row = threadIdx.x / (COLUMNS / 4), b_column = threadIdx.x % (COLUMNS / 4) * 4;
    constexpr int A_STEP = ROWS / A_LOADS, B_STEP = DEPTH / B_LOADS;
    a += (blockIdx.y * ROWS + a_row) * n + a_column;
    b += b_row * n + blockIdx.x * COLUMNS + b_column;

    float4 a_next[A_LOADS], b_next[B_LOADS], a_part[2][2], b_part[2][WIDTH / 4];
    float sums[8][WIDTH] = {};

    auto fetch = [&] {
        for (int i = 0; i < A_LOADS; i++)
            a_next[i] = *(const float4 *)(a + i * A_STEP * n);
        for (int i = 0; i < B_LOADS; i++)
            b_next[i] = *(const float4 *)(b + i * B_STEP * n);
        a += DEPTH;
        b += DEPTH * n;
    };
    auto stage = [&](int side) {
        for (int i = 0; i < A_LOADS; i++) {
            for (int k = 0; k < 4; k++)
                a_tiles[side][a_column + k][a_row + i * A_STEP] = (&a_next[i].x)[k];
        }
        for (int i = 0; i < B_LOADS; i++)
            *(float4 *)&b_tiles[side][b_row + i * B_STEP][b_column] = b_next[i];
        __syncthreads();
    };
    auto read = [&](int side, int k) {
        for (int i = 0; i < 2; i++)
            a_part[k % 2][i] = *(float4 *)&a_tiles[side][k][row + 32 * i];
        for (int j = 0; j < WIDTH / 4; j++)
            b_part[k % 2][j] = *(float4 *)&b_tiles[side][k][column + 16 * j];
    };

    fetch();
    stage(0);
    read(0, 0);
    for (int start = DEPTH, side = 0; start <= n; start += DEPTH, side ^= 1) {
        if (start < n)
            fetch();
#pragma unroll
        for (int k = 0; k < DEPTH; k++) {
            if (k + 1 < DEPTH) {
                read(side, k + 1);
            } else {
                stage(side ^ 1);
                read(side ^ 1, 0);
            }
#pragma unroll
            for (int i = 0; i < 8; i++) {
#pragma unroll
                for (int j = 0; j < WIDTH; j++)
                    sums[i][j] += (&a_part[k % 2][i / 4].x)[i % 4] * (&b_part[k % 2][j / 4].x)[j % 4];
            }
        }
    }

    c += (blockIdx.y * ROWS + row) * n + blockIdx.x * COLUMNS + column;
#pragma unroll
    for (int i = 0; i < 8; i++) {
#pragma unroll
        for (int j = 0; j < WIDTH; j += 4)
            *(float4 *)(c + (i / 4 * 32 + i % 4) * n + 4 * j) = {sums[i][j], sums[i][j + 1], sums[i][j + 2],
                                                                 sums[i][j + 3]};
    }
}
