// C = A * B for n x n matrices, with its shape left to a sweep. A block makes BM x BN elements of C, in steps
// of BK, and each of its threads keeps TM x TN of them in registers. VECTOR floats are loaded at once, PAD
// words follow each row of A's tile, and UNROLL says whether the loop over a step is unrolled.

constexpr int THREADS = BM / TM * (BN / TN);

struct alignas(4 * VECTOR) Floats {
    float at[VECTOR];
};

__global__ void __launch_bounds__(THREADS) matmul(const float *a, const float *b, float *c, int n) {
    __shared__ __align__(16) float a_tile[BK][BM + PAD], b_tile[BK][BN];
    const int row = threadIdx.x / (BN / TN) * TM, column = threadIdx.x % (BN / TN) * TN;
    a += blockIdx.y * BM * n;
    b += blockIdx.x * BN;
    c += (blockIdx.y * BM + row) * n + blockIdx.x * BN + column;
    float sums[TM][TN] = {};

    for (int start = 0; start < n; start += BK) {
        for (int i = threadIdx.x * VECTOR; i < BM * BK; i += THREADS * VECTOR) {
            Floats loaded = *(const Floats *)&a[i / BK * n + start + i % BK];
            for (int v = 0; v < VECTOR; v++)
                a_tile[i % BK + v][i / BK] = loaded.at[v];
        }
        for (int i = threadIdx.x * VECTOR; i < BK * BN; i += THREADS * VECTOR)
            *(Floats *)&b_tile[i / BN][i % BN] = *(const Floats *)&b[(start + i / BN) * n + i % BN];
        __syncthreads();
#pragma unroll(UNROLL ? BK : 1)
        for (int k = 0; k < BK; k++) {
            for (int y = 0; y < TM; y++) {
                for (int x = 0; x < TN; x++)
                    sums[y][x] += a_tile[k][row + y] * b_tile[k][column + x];
            }
        }
        __syncthreads();
    }
    for (int y = 0; y < TM; y++) {
        for (int x = 0; x < TN; x++)
            c[y * n + x] = sums[y][x];
    }
}
