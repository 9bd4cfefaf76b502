// Kernels for the levels and the kinds of memory.

// Each thread adds up `reads` vectors, going round the first `span`, which is a power of two.
__global__ void sweep_span(const float4 *data, float *sums, unsigned span, int reads) {
    unsigned index = blockDim.x * blockIdx.x + threadIdx.x, step = gridDim.x * blockDim.x + 32;
    float sum = 0;
#pragma unroll 4
    for (int i = 0; i < reads; i++) {
        float4 value = data[(index + i * step) & (span - 1)];
        sum += (value.x + value.y) + (value.z + value.w);
    }
    sums[index] = sum;
}

// Look-ups in a small table. Either all threads go through its first entries in step, as through a filter's
// coefficients, or each asks for entries of its own, far from its neighbour's.
constexpr int ENTRIES = 4096, LOOKUPS = 256;

__constant__ float constant_table[ENTRIES];

template <bool SCATTERED> __device__ void look_up(const float *table, float *sums) {
    float sum = 0, x = threadIdx.x / 512.0f;
#pragma unroll
    for (int i = 0; i < LOOKUPS; i++)
        sum = sum * x + table[SCATTERED ? (7 * i + 33 * threadIdx.x) % ENTRIES : i];
    sums[blockDim.x * blockIdx.x + threadIdx.x] = sum;
}

template <bool SCATTERED> __global__ void from_global(const float *table, float *sums) {
    look_up<SCATTERED>(table, sums);
}

template <bool SCATTERED> __global__ void from_constant(const float *, float *sums) {
    look_up<SCATTERED>(constant_table, sums);
}

template <bool SCATTERED> __global__ void from_shared(const float *table, float *sums) {
    __shared__ float copy[ENTRIES];
    for (int i = threadIdx.x; i < (SCATTERED ? ENTRIES : LOOKUPS); i += blockDim.x)
        copy[i] = table[i];
    __syncthreads();
    look_up<SCATTERED>(copy, sums);
}

// Samples an image of side x side between its texels, along a diagonal: four reads and three blends for each
// sample.
static __device__ float2 position(int i, int side) {
    return {(threadIdx.x % 16 + 5 * blockIdx.x + i) % (side - 1) + 0.25f,
            (threadIdx.x / 16 + 3 * blockIdx.x + i) % (side - 1) + 0.5f};
}

constexpr int SIDE = 64;

__global__ void blend_by_hand(const float *image, float *sums) {
    float sum = 0;
    for (int i = 0; i < LOOKUPS; i++) {
        float2 at = position(i, SIDE);
        const float *corner = image + (int)at.y * SIDE + (int)at.x;
        float across = at.x - (int)at.x, down = at.y - (int)at.y;
        float top = corner[0] + across * (corner[1] - corner[0]);
        float bottom = corner[SIDE] + across * (corner[SIDE + 1] - corner[SIDE]);
        sum += top + down * (bottom - top);
    }
    sums[blockDim.x * blockIdx.x + threadIdx.x] = sum;
}

__global__ void blend_by_texture(cudaTextureObject_t image, float *sums) {
    float sum = 0;
    for (int i = 0; i < LOOKUPS; i++) {
        float2 at = position(i, SIDE);
        sum += tex2D<float>(image, at.x + 0.5f, at.y + 0.5f); // a texel's centre is at its half
    }
    sums[blockDim.x * blockIdx.x + threadIdx.x] = sum;
}
