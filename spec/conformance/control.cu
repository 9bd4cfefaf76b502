// Divergence, calls, barriers, warp instructions and atomics.
#include "common.cuh"

KERNEL(nested_branches) {
    unsigned v = in[THREAD];
    if (v & 1) {
        if (v & 2)
            v += in[THREAD + 1024];
        else if (v & 4)
            return;
        out[THREAD + 1024] = v;
    } else {
        while (v % 8)
            v = v / 8 + in[v % 999];
    }
    out[THREAD] = v;
}
KERNEL(break_and_continue) {
    unsigned sum = 0;
#pragma unroll 1
    for (int i = 0; i < 20; i++) {
        unsigned v = in[THREAD + 100 * i];
        if (v % 3 == 0)
            continue;
        if (v % 11 == 0)
            break;
        sum += in[v % 512];
    }
    out[THREAD] = sum;
}
KERNEL(short_circuit) {
    unsigned v = in[THREAD];
    if (v % 3 == 0 || (in[THREAD + 1024] % 2 && in[THREAD + 2048] % 2))
        for (int i = 0; i < 3; i++)
            out[THREAD + 1024 * i + 1024] = in[(v >> i) % 999];
    out[THREAD] = v;
}
KERNEL(nested_loops) {
    unsigned sum = 0;
#pragma unroll 1
    for (unsigned i = 0; i < 2 + in[THREAD] % 4; i++) {
#pragma unroll 1
        for (unsigned j = 0; j < 9; j++) {
            unsigned v = in[THREAD + 1024 * j + i];
            if (v % 41 == 0)
                goto done;
            if (v % 4 == 0)
                break;
            sum += v;
        }
        out[THREAD + 1024 * i + 1024] = sum;
    }
done:
    out[THREAD] = sum;
}
__device__ inline int find_multiple(const unsigned *values, unsigned divisor) {
#pragma unroll 1
    for (int i = 0; i < 12; i++)
        if (values[i * 1024] % divisor == 0)
            return i;
    return -1;
}
KERNEL(return_from_loop) {
    int found = find_multiple(in + THREAD, 7);
    if (found < 0)
        return;
    out[THREAD] = in[found * 32];
}
KERNEL(switch_statement) {
    unsigned v = in[THREAD];
    switch (v % 9) {
    case 0:
        v *= 3;
    case 1:
        v += in[5];
        break;
    case 2:
        v = __brev(v);
        break;
    case 3:
        out[THREAD + 1024] = 1;
        break;
    case 4:
        v /= in[6] | 1;
        break;
    case 6:
        v = in[v % 77];
        break;
    default:
        v = ~v;
    }
    out[THREAD] = v;
}
__device__ __noinline__ int fibonacci(int n) {
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}
KERNEL(recursion) {
    out[THREAD] = fibonacci(in[THREAD] % 9);
}
struct Mixed {
    char c;
    double d;
    short s[3];
};
__device__ __noinline__ Mixed advance(Mixed m, int i) {
    return m.s[i] += m.c, m.d *= 2, m;
}
KERNEL(struct_call) {
    Mixed m = advance({(char)in[THREAD], (double)THREAD, {1, 2, 3}}, THREAD % 3);
    out[THREAD] = m.s[0] + 3 * m.s[1] + 5 * m.s[2] + (int)m.d;
}
struct Shape {
    __device__ virtual unsigned area(unsigned side) const {
        return side * side;
    }
};
struct Triangle : Shape {
    __device__ unsigned area(unsigned side) const override {
        return side * side / 2;
    }
};
__device__ __noinline__ unsigned measure(const Shape &shape, unsigned side) {
    return shape.area(side);
}
KERNEL(virtual_call) {
    Shape square;
    Triangle triangle;
    out[THREAD] = measure(in[THREAD] & 1 ? square : triangle, THREAD);
}
KERNEL(shuffles) {
    Columns put(out);
    unsigned v = in[THREAD];
    put(__shfl_sync(~0u, v, v), __shfl_sync(~0u, v, 11, 8), __shfl_up_sync(~0u, v, 3),
        __shfl_up_sync(~0u, v, 5, 16), __shfl_down_sync(~0u, v, 7), __shfl_down_sync(~0u, v, 1, 4),
        __shfl_xor_sync(~0u, v, 9), __shfl_xor_sync(~0u, v, 20, 8), __shfl_xor_sync(~0u, (u64)v * v, 1));
}
KERNEL(votes) {
    Columns put(out);
    unsigned v = in[THREAD], half = THREAD & 16 ? 0xFFFF0000 : 0xFFFF;
    int same;
    put(__ballot_sync(~0u, v & 1), __any_sync(half, v % 19 == 0), __all_sync(half, v % 19),
        __uni_sync(half, v % 23 == 0), __match_any_sync(~0u, v % 5),
        __match_all_sync(half, THREAD / 48, &same));
    put(same, __activemask());
}
KERNEL(warp_reductions) {
#if __CUDA_ARCH__ >= 800
    Columns put(out);
    unsigned v = in[THREAD], group = __match_any_sync(~0u, v % 3);
    put(__reduce_add_sync(~0u, v), __reduce_min_sync(~0u, (int)v), __reduce_max_sync(group, v),
        __reduce_xor_sync(group, v));
#endif
}
KERNEL(divergent_shuffle) {
    unsigned v = in[THREAD];
    if (v & 1)
        out[THREAD] = __shfl_xor_sync(~0u, v, 1);
    else
        out[THREAD + 1024] = __shfl_xor_sync(~0u, v * 3, 2);
}
KERNEL(barrier_votes) {
    Columns put(out);
    put(__syncthreads_count(in[THREAD] % 3));
    put(__syncthreads_and(in[THREAD] % 300));
    put(__syncthreads_or(in[THREAD] % 300 == 0));
}
KERNEL(early_exit) {
    __shared__ unsigned tile[256];
    if (threadIdx.x >= 77)
        return;
    tile[threadIdx.x] = in[THREAD];
    __syncthreads();
    out[THREAD] = tile[76 - threadIdx.x];
}
KERNEL(named_barriers) {
    __shared__ unsigned box[128];
    if (threadIdx.x < 128) {
        box[threadIdx.x] = in[THREAD];
        asm volatile("bar.arrive 1, 256;" ::: "memory");
    } else {
        asm volatile("bar.sync 1, 256;" ::: "memory");
        out[THREAD] = box[255 - threadIdx.x];
    }
}
KERNEL(integer_atomics) {
    unsigned v = in[THREAD], *bin = out + v % 5;
    atomicAdd(bin, v), atomicSub(bin + 8, v), atomicMin((int *)bin + 16, v), atomicMax(bin + 24, v),
        atomicOr(bin + 32, v & v << 9 & 0x11111111), atomicXor(bin + 40, v), atomicInc(bin + 48, 17),
        atomicDec(bin + 56, 17);
    atomicAdd((u64 *)out + 32 + v % 3, (u64)v << 9),
        atomicMin((long long *)out + 36 + v % 3, (long long)(int)v << 20);
    out[2048 + THREAD] = atomicExch(out + 1024 + THREAD, v) + atomicCAS(out + 1024 + THREAD, v & ~1, 5);
}
KERNEL(float_atomics) {
    __shared__ float sums[8];
    if (threadIdx.x < 8)
        sums[threadIdx.x] = 0;
    __syncthreads();
    atomicAdd(sums + in[THREAD] % 8, in[THREAD] % 64 * 0.25f);
    atomicAdd((double *)out + 8 + THREAD % 4, (double)in[THREAD]);
    atomicAdd((float *)out + 1024 + THREAD, real(in, 0)),
        atomicAdd((float *)out + 1024 + THREAD, real(in, 1));
    __syncthreads();
    if (threadIdx.x < 8)
        atomicAdd((float *)out + threadIdx.x, sums[threadIdx.x]);
}
KERNEL(spin_lock) {
    __shared__ unsigned lock, total;
    if (threadIdx.x == 0)
        lock = total = 0;
    __syncthreads();
    while (atomicCAS(&lock, 0, 1)) {
    }
    __threadfence_block();
    total += in[THREAD];
    __threadfence_block();
    atomicExch(&lock, 0);
    __syncthreads();
    out[THREAD] = total;
}
KERNEL(grid_barrier) {
    out[1024 + THREAD] = in[THREAD];
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0)
        for (atomicAdd(out, 1); *(volatile unsigned *)out < gridDim.x;) {
        }
    __syncthreads();
    out[2048 + THREAD] = ((volatile unsigned *)out)[2047 - THREAD];
}
KERNEL(last_block_sums) {
    __shared__ bool last;
    if (threadIdx.x == 0) {
        out[8 + blockIdx.x] = in[blockIdx.x];
        __threadfence();
        last = atomicInc(out, gridDim.x) == gridDim.x - 1;
    }
    __syncthreads();
    if (last && threadIdx.x < gridDim.x)
        atomicAdd(out + 1, ((volatile unsigned *)out)[8 + threadIdx.x]);
}
