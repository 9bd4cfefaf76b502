// What the GPU backend runs for arrays and instruments. It is compiled behind src/base/element_math.h.

static __device__ uint64_t first_index() {
    return blockIdx.x * (uint64_t)blockDim.x + threadIdx.x;
}

static __device__ uint64_t index_step() {
    return gridDim.x * (uint64_t)blockDim.x;
}

extern "C" __global__ void cudalab_fill(uint64_t *base, uint64_t count, uint64_t bits) {
    for (uint64_t i = first_index(); i < count; i += index_step())
        base[i] = bits;
}

extern "C" __global__ void cudalab_generate(void *base, ElementType type, uint64_t count,
                                            Generator generator) {
    for (uint64_t i = first_index(); i < count; i += index_step())
        element_store(base, type, i, element_generate(type, &generator, i));
}

// Doubles that are not negative order as their bits do.
static __device__ void raise_to(double *total, double value) {
    if (value > *(volatile double *)total)
        atomicMax((unsigned long long *)total, bits_of_double(value));
}

extern "C" __global__ void cudalab_compare(const void *actual, ElementType actual_type, uint64_t count,
                                           const void *expected, ElementType expected_type, uint64_t step,
                                           Tolerance tolerance, Comparison *total) {
    Comparison own = {0, ~0UL, 0, 0};
    for (uint64_t i = first_index(); i < count; i += index_step())
        element_compare(actual_type, element_load(actual, actual_type, i), expected_type,
                        element_load(expected, expected_type, i * step), tolerance, i, &own);
    for (int distance = 16; distance > 0; distance /= 2) {
        own.mismatches += __shfl_xor_sync(~0U, own.mismatches, distance);
        own.first_mismatch = min(own.first_mismatch, __shfl_xor_sync(~0U, own.first_mismatch, distance));
        own.max_error = fmax(own.max_error, __shfl_xor_sync(~0U, own.max_error, distance));
        own.largest_expected =
            fmax(own.largest_expected, __shfl_xor_sync(~0U, own.largest_expected, distance));
    }
    if (threadIdx.x % 32 != 0)
        return;
    if (own.mismatches) {
        atomicAdd((unsigned long long *)&total->mismatches, own.mismatches);
        atomicMin((unsigned long long *)&total->first_mismatch, own.first_mismatch);
    }
    raise_to(&total->max_error, own.max_error);
    raise_to(&total->largest_expected, own.largest_expected);
}

// Reads a buffer of zeros. Writing would leave dirty lines, which the next kernel would pay to evict.
extern "C" __global__ void cudalab_flush(uint4 *buffer) {
    uint4 value = buffer[first_index()];
    if (value.x | value.y | value.z | value.w)
        buffer->x = 0;
}

// Their records mark where a timed span begins and ends.
extern "C" __global__ void cudalab_span_begin() {}
extern "C" __global__ void cudalab_span_end() {}
