// `in` holds random bits, and `out` zeros. So does `pattern`, except in patterns.cu. The other files' kernels
// run as 4 blocks of 256 threads, with 1024 bytes of dynamic shared memory.
#define KERNEL(name) extern "C" __global__ void name(const unsigned *in, unsigned *out, const int *pattern)
#define THREAD (blockIdx.x * blockDim.x + threadIdx.x)
typedef unsigned long long u64;

// A kernel of 1024 threads with a column of `out` for each result. Threads pair 32 values in all ways: the
// first 24 are special, and the rest random.
struct Columns {
    unsigned *next;
    __device__ Columns(unsigned *out) : next(out + THREAD) {}
    __device__ void operator()(unsigned value) {
        *next = value, next += 1024;
    }
    __device__ void operator()(int value) {
        (*this)((unsigned)value);
    }
    __device__ void operator()(u64 value) {
        (*this)((unsigned)value), (*this)((unsigned)(value >> 32));
    }
    __device__ void operator()(long long value) {
        (*this)((u64)value);
    }
    __device__ void operator()(float value) {
        (*this)(__float_as_uint(value));
    }
    // Which payload a double NaN keeps is not defined.
    __device__ void operator()(double value) {
        (*this)(value != value ? -1LL : __double_as_longlong(value));
    }
    template <class First, class Second, class... Rest>
    __device__ void operator()(First a, Second b, Rest... rest) {
        (*this)(a), (*this)(b, rest...);
    }
};

__constant__ unsigned special_floats[24] = {
    0,          0x80000000, 1,          0x807FFFFF, 0x00800000, 0x3F800000, 0xBF800000, 0x3F000000,
    0x3FC00000, 0xC0200000, 0x3F800001, 0x3F7FFFFF, 0x33800000, 0x477FF000, 0x4F000000, 0xCF000001,
    0x5F800000, 0x7F7FFFFF, 0xFF7FFFFF, 0x7F800000, 0xFF800000, 0x7FC00000, 0xFF800001, 0x40490FDB};
__constant__ unsigned special_integers[24] = {
    0,        1,         2,          3,          7,          8,          15,         16,
    31,       32,        33,         63,         64,         255,        0x7FFF,     0x8000,
    0xFFFFFF, 0x1000001, 0x7FFFFFFF, 0x80000000, 0x80000001, 0xFFFF8000, 0xFFFFFFFE, 0xFFFFFFFF};

// `which` is 0, 1 or 2, for the first, second or third operand.
__device__ inline unsigned slot(int which) {
    return (which == 0 ? THREAD : which == 1 ? THREAD / 32 : THREAD * 7 + THREAD / 32) % 32;
}
__device__ inline unsigned noise(const unsigned *in, int which) {
    return in[THREAD + 1024 * which];
}
__device__ inline unsigned integer(const unsigned *in, int which) {
    return slot(which) < 24 ? special_integers[slot(which)] : noise(in, which);
}
__device__ inline u64 long_integer(const unsigned *in, int which) {
    return slot(which) < 24 ? (u64)(int)integer(in, which) << (slot(which) % 2 * 32)
                            : (u64)noise(in, which) << 32 | noise(in, which + 3);
}
__device__ inline float ordinary(const unsigned *in, int which) {
    return __uint_as_float((noise(in, which) & 0x83FFFFFF) + 0x3D800000);
}
__device__ inline float real(const unsigned *in, int which) {
    return slot(which) < 24 ? __uint_as_float(special_floats[slot(which)]) : ordinary(in, which);
}
__device__ inline double long_real(const unsigned *in, int which) {
    double wide = real(in, which);
    return slot(which) == 2    ? 4.9e-324
           : slot(which) == 17 ? 1.7976931348623157e308
           : slot(which) < 24  ? wide
                               : __longlong_as_double(__double_as_longlong(wide) | noise(in, which + 3) >> 3);
}
