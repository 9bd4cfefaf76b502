// Integer, float and double instructions on special and random operands.
#include "common.cuh"

#pragma nv_diag_suppress 177 // not every kernel uses every operand

#define INTEGERS                                                                                             \
    Columns put(out);                                                                                        \
    unsigned a = integer(in, 0), b = integer(in, 1), c = integer(in, 2);                                     \
    int x = a, y = b
#define LONGS                                                                                                \
    Columns put(out);                                                                                        \
    u64 a = long_integer(in, 0), b = long_integer(in, 1);                                                    \
    long long x = a, y = b
#define FLOATS                                                                                               \
    Columns put(out);                                                                                        \
    float a = real(in, 0), b = real(in, 1), c = real(in, 2)
#define DOUBLES                                                                                              \
    Columns put(out);                                                                                        \
    double a = long_real(in, 0), b = long_real(in, 1), c = long_real(in, 2)
#define ORDINARY                                                                                             \
    Columns put(out);                                                                                        \
    float a = ordinary(in, 0), b = ordinary(in, 1), c = ordinary(in, 2)
#define MODES(f, ...) f##_rn(__VA_ARGS__), f##_rz(__VA_ARGS__), f##_rd(__VA_ARGS__), f##_ru(__VA_ARGS__)
#define PTX1(text)                                                                                           \
    [&] {                                                                                                    \
        float r;                                                                                             \
        asm(text " %0, %1;" : "=f"(r) : "f"(a));                                                             \
        return r;                                                                                            \
    }()
#define PTX2(text)                                                                                           \
    [&] {                                                                                                    \
        float r;                                                                                             \
        asm(text " %0, %1, %2;" : "=f"(r) : "f"(a), "f"(b));                                                 \
        return r;                                                                                            \
    }()
#define BITS(text)                                                                                           \
    [&] {                                                                                                    \
        unsigned r;                                                                                          \
        asm(text : "=r"(r) : "r"(a), "r"(b), "r"(c));                                                        \
        return r;                                                                                            \
    }()

KERNEL(int_basic) {
    INTEGERS;
    put(a + b, a - b, a * b + c, __umulhi(a, b), __mulhi(x, y), __mul24(x, y), __umul24(a, b), min(x, y),
        max(a, b), abs(x), __sad(x, y, c), __usad(a, b, c), __hadd(x, y), __urhadd(a, b));
}
KERNEL(int_divide) {
    INTEGERS;
    put(a / (b ? b : 5), a % (b ? b : 5), x / (y && y != -1 ? y : 5), x % (y && y != -1 ? y : 5), x / 7,
        a % 10, (int)(short)x / 3, (int)(signed char)(x * y));
}
KERNEL(int_bits) {
    INTEGERS;
    put(__popc(a), __clz(x), __ffs(x), __brev(a), __byte_perm(a, b, c), __funnelshift_l(a, b, c),
        __funnelshift_rc(a, b, c), __fns(a, b % 32, (int)(c % 9) - 4), __dp4a(x, y, (int)c),
        __dp2a_hi(a, b, c));
}
KERNEL(int_fields) {
    INTEGERS;
    put(BITS("shl.b32 %0, %1, %2;"), BITS("shr.s32 %0, %1, %2;"), BITS("shr.u32 %0, %1, %2;"),
        BITS("bfe.u32 %0, %1, %2, %3;"), BITS("bfe.s32 %0, %1, %2, %3;"), BITS("bfi.b32 %0, %1, %2, %3, 9;"),
        BITS("bfind.s32 %0, %1;"), BITS("lop3.b32 %0, %1, %2, %3, 0xCA;"), BITS("prmt.b32 %0, %1, %2, %3;"),
        BITS("prmt.b32.b4e %0, %1, %2, %3;"), BITS("add.sat.s32 %0, %1, %2;"),
        BITS("{ .reg .b32 t; sub.cc.u32 t, %1, %2; subc.u32 %0, %3, 0; }"),
        BITS("{ .reg .b32 t; mad.lo.cc.u32 t, %1, %2, %3; madc.hi.u32 %0, %1, %2, 0; }"),
        BITS("slct.u32.s32 %0, %1, %2, %3;"), BITS("cvt.sat.u8.s32 %0, %1;"));
}
KERNEL(int_simd) {
    INTEGERS;
    put(__vadd4(a, b), __vsubss2(a, b), __vabsdiffu4(a, b), __vabsdiffs2(a, b), __vsadu4(a, b),
        __vmaxs4(a, b), __vminu2(a, b), __vcmpgts4(a, b), __vavgu4(a, b), __vimax3_s32(x, y, c),
        __viaddmax_s16x2_relu(a, b, c));
}
KERNEL(long_basic) {
    LONGS;
    u64 carried;
    asm("{ .reg .b64 t; mad.lo.cc.u64 t, %1, %2, %1; madc.hi.u64 %0, %1, %2, 0; }"
        : "=l"(carried)
        : "l"(a), "l"(b));
    put(a + b, a * b, __umul64hi(a, b), __mul64hi(x, y), a / (b ? b : 3), x % (y && y != -1 ? y : 3),
        a << (b & 63), x >> (b & 63), min(x, y), __brevll(a), __popcll(a), __clzll(x), carried);
}
KERNEL(float_add_multiply) {
    FLOATS;
    put(MODES(__fadd, a, b), MODES(__fmul, a, b), MODES(__fmaf, a, b, c));
}
KERNEL(float_divide_root) {
    FLOATS;
    put(MODES(__fdiv, a, b), MODES(__frcp, a), MODES(__fsqrt, c));
}
KERNEL(float_flush_saturate) {
    FLOATS;
    put(PTX2("add.rn.ftz.f32"), PTX2("mul.rn.ftz.f32"), PTX2("add.rn.sat.f32"), PTX2("div.rn.ftz.f32"),
        PTX2("min.ftz.f32"), PTX1("cvt.rpi.ftz.f32.f32"), __saturatef(c));
}
KERNEL(float_compare) {
    FLOATS;
    put(fminf(a, b), fmaxf(a, b), PTX1("abs.f32"), PTX1("neg.f32"), copysignf(a, b),
        (a < b) + 2 * (a >= b) + 4 * (a != b) + 8 * !(a > b) + 16 * isnan(a) + 32 * isinf(c), rintf(a),
        floorf(a), ceilf(a), truncf(a), roundf(a));
}
KERNEL(float_to_integer) {
    FLOATS;
    put(MODES(__float2int, a), MODES(__float2uint, b), MODES(__float2ll, c), __float2ull_rz(a));
}
KERNEL(integer_to_float) {
    LONGS;
    put(MODES(__int2float, (int)(a >> 32)), MODES(__ull2float, a), MODES(__ll2double, y), __uint2float_ru(b),
        __ull2double_rz(a));
}
KERNEL(double_add_multiply) {
    DOUBLES;
    put(MODES(__dadd, a, b), MODES(__dmul, a, b), MODES(__fma, a, b, c));
}
KERNEL(double_divide_root) {
    DOUBLES;
    put(MODES(__ddiv, a, b), MODES(__drcp, a), MODES(__dsqrt, c));
}
KERNEL(double_convert) {
    DOUBLES;
    put(MODES(__double2float, a), MODES(__double2int, b), __double2uint_rz(a), __double2ll_rn(c),
        __double2ull_ru(c), fmin(a, b), fmax(a, b), rint(a), floor(a));
}
KERNEL(contraction) {
    ORDINARY;
    float r[5];
    asm("{ .reg .f32 t; mul.f32 t, %1, %2; add.f32 %0, t, %3; }" : "=f"(r[0]) : "f"(a), "f"(b), "f"(c));
    asm("{ .reg .f32 t; mul.f32 t, %1, %3; sub.f32 %0, %2, t; }" : "=f"(r[1]) : "f"(a), "f"(b), "f"(c));
    asm("{ .reg .f32 t; mul.rn.f32 t, %2, %3; add.f32 %0, t, %1; }" : "=f"(r[2]) : "f"(a), "f"(b), "f"(c));
    asm("{ .reg .f32 t; mul.f32 t, %1, %1; sub.f32 %0, t, %2; sub.f32 %3, %4, t; }"
        : "=&f"(r[3]), "+f"(a), "+f"(b), "=&f"(r[4])
        : "f"(c));
    put(r[0], r[1], r[2], r[3], r[4]);
}
KERNEL(two_products) {
    ORDINARY;
    float d = ordinary(in, 3), e = ordinary(in, 4);
    put(a * b - c * d, a * c + b * d, e - a * d, -(b * c) - e, e * e - a);
}
KERNEL(shared_product) {
    ORDINARY;
    float t = a * b;
    put(t, t - c);
}
KERNEL(rival_products) {
    ORDINARY;
    float d = ordinary(in, 3), e = ordinary(in, 4), t = a * b, u = c * d, v = a * e, w = b * d;
    put(e - t, c - t, u - b, u - t, v - c, -(w * b) - v);
}
KERNEL(flops_divide) {
    ORDINARY;
    put(a / b);
}
KERNEL(flops_root) {
    ORDINARY;
    put(sqrtf(fabsf(a)));
}
KERNEL(flops_reciprocal) {
    ORDINARY;
    put(1 / a);
}
KERNEL(flops_divide_double) {
    ORDINARY;
    put((double)a / b);
}
KERNEL(flops_root_double) {
    ORDINARY;
    put(sqrt(fabs((double)a)));
}
KERNEL(flops_reciprocal_double) {
    ORDINARY;
    put(1 / (double)a);
}
KERNEL(math_exact) {
    FLOATS;
    put(sinf(a), cosf(b), logf(c), log1pf(a), ldexpf(a, 70), nextafterf(a, b));
}
KERNEL(math_double) {
    DOUBLES;
    put(sin(a), cos(b), exp(c));
}
// These use .approx instructions, so their last bits are not defined. Each gives whether it is close to
// double's.
#define CLOSE(approximate, exact) (int)(fabs((approximate) - (exact)) <= 1e-5 * (fabs(exact) + 1))
KERNEL(math_approximate) {
    ORDINARY;
    double x = a, y = fabsf(b);
    put(CLOSE(expf(a), exp(x)), CLOSE(__expf(a), exp(x)), CLOSE(__logf(y), log(y)), CLOSE(__sinf(a), sin(x)),
        CLOSE(tanhf(a), tanh(x)), CLOSE(rsqrtf(y), rsqrt(y)), CLOSE(powf(y, a), pow(y, x)),
        CLOSE(erff(a), erf(x)), CLOSE(atan2f(a, y), atan2(x, y)), CLOSE(cbrtf(a), cbrt(x)),
        CLOSE(tgammaf(y), tgamma(y)), CLOSE(__fdividef(a, y), x / y), CLOSE(fmodf(a, y), fmod(x, y)),
        CLOSE(hypotf(a, y), hypot(x, y)), CLOSE(asinhf(a), asinh(x)), CLOSE(j0f(a), j0(x)));
}
