// Kernels that come as near to a device's ceilings as a kernel can.

// One 16-byte element for each thread.
__global__ void copy(const float4 *__restrict__ from, float4 *__restrict__ to) {
    size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
    to[i] = from[i];
}

// LOADS elements for each thread, all in flight together. The data is never negative.
__global__ void read(const float4 *__restrict__ from, float *sink) {
    from += blockIdx.x * (size_t)blockDim.x * LOADS + threadIdx.x;
    float total = 0;
#pragma unroll
    for (int i = 0; i < LOADS; i++) {
        float4 value = from[i * blockDim.x];
        total += (value.x + value.y) + (value.z + value.w);
    }
    if (total < 0)
        *sink = total;
}

// The loads below are written in PTX, so that each goes to the level that is meant and none is optimised
// away.
#define LOAD(instruction, constraint, address)                                                               \
    float4 value;                                                                                            \
    asm volatile(instruction ".v4.f32 {%0, %1, %2, %3}, [%4];"                                               \
                 : "=f"(value.x), "=f"(value.y), "=f"(value.z), "=f"(value.w)                                \
                 : constraint(address));                                                                     \
    total += (value.x + value.y) + (value.z + value.w)

static_assert(TILE == LOADS * THREADS, "a block reads one tile in each round");

// Each block goes round the same `span` elements, tile by tile, through L1 or past it. Long steps keep
// blocks from asking for a line together, which the hardware would merge into one request.
template <bool THROUGH_L1> __global__ void read_cache(const float4 *from, float *sink, int span, int rounds) {
    float total = 0;
    int tile = blockIdx.x * TILE % span, step = (span / TILE / 3 + 1) * TILE;
    for (int round = 0; round < rounds; round++) {
#pragma unroll
        for (int i = 0; i < LOADS; i++) {
            if (THROUGH_L1) {
                LOAD("ld.global.ca", "l", from + tile + i * THREADS + threadIdx.x);
            } else {
                LOAD("ld.global.cg", "l", from + tile + i * THREADS + threadIdx.x);
            }
        }
        tile += tile + step < span ? step : step - span;
    }
    if (total < 0)
        *sink = total;
}

// The same from shared memory, which holds one tile.
__global__ void read_shared(const float4 *from, float *sink, int, int rounds) {
    __shared__ float4 tile[TILE];
    for (int i = threadIdx.x; i < TILE; i += THREADS)
        tile[i] = from[i];
    __syncthreads();
    float total = 0;
    unsigned base = __cvta_generic_to_shared(tile + threadIdx.x);
    for (int round = 0; round < rounds; round++) {
#pragma unroll
        for (int i = 0; i < LOADS; i++) {
            LOAD("ld.volatile.shared", "r", base + i * THREADS * (unsigned)sizeof(float4));
        }
    }
    if (total < 0)
        *sink = total;
}

// CHAINS independent runs of rounds * STEPS fused multiply-adds for each thread.
template <class Real> __global__ void multiply_add(Real *sink, Real scale, Real offset, int rounds) {
    Real values[CHAINS];
#pragma unroll
    for (int chain = 0; chain < CHAINS; chain++)
        values[chain] = threadIdx.x + chain;
#pragma unroll 1
    for (int round = 0; round < rounds; round++) {
#pragma unroll
        for (int step = 0; step < STEPS * CHAINS; step++)
            values[step % CHAINS] = fma(values[step % CHAINS], scale, offset);
    }
    Real total = 0;
#pragma unroll
    for (int chain = 0; chain < CHAINS; chain++)
        total += values[chain];
    if (total < 0)
        *sink = total;
}

// The same on pairs of halves, which come as their bits.
__global__ void multiply_add_halves(float *sink, unsigned scale, unsigned offset, int rounds) {
    unsigned values[CHAINS], all = 0;
#pragma unroll
    for (int chain = 0; chain < CHAINS; chain++)
        values[chain] = threadIdx.x + chain;
#pragma unroll 1
    for (int round = 0; round < rounds; round++) {
#pragma unroll
        for (int step = 0; step < STEPS * CHAINS; step++)
            asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(values[step % CHAINS]) : "r"(scale), "r"(offset));
    }
#pragma unroll
    for (int chain = 0; chain < CHAINS; chain++)
        all |= values[chain];
    if (all == 0)
        *sink = 0;
}
