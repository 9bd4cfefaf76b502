// half, bfloat16 and 8-bit floats.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include "common.cuh"

__device__ int bits(__half x) {
    return __half_as_ushort(x);
}
__device__ int bits(__nv_bfloat16 x) {
    return __bfloat16_as_ushort(x);
}
template <class Pair> __device__ unsigned bits(Pair x) {
    return bits(x.x) | bits(x.y) << 16;
}
__device__ __half2 halves(const unsigned *in, int which) {
    return {__float2half(real(in, which)), __ushort_as_half(noise(in, which + 3))};
}
__device__ __nv_bfloat162 brains(const unsigned *in, int which) {
    return {__float2bfloat16(real(in, which)), __ushort_as_bfloat16(noise(in, which + 3))};
}

template <class T> __device__ void scalars(unsigned *out, T a, T b, T c) {
    Columns put(out);
    put(bits(__hadd_rn(a, b)), bits(__hsub_rn(a, b)), bits(__hmul_rn(a, b)), bits(__hfma(a, b, c)),
        bits(__hfma_sat(a, b, c)), bits(__hmax(a, b)), bits(__hmin_nan(a, b)), bits(__hneg(a)),
        bits(__habs(a)), __hlt(a, b) + 2 * __hgeu(a, b), bits(hrint(a)));
}
template <class T> __device__ void pairs(unsigned *out, T a, T b, T c) {
    Columns put(out);
    put(bits(__hadd2_rn(a, b)), bits(__hmul2_rn(a, b)), bits(__hfma2(a, b, c)), bits(__hfma2_relu(a, b, c)),
        bits(__hmin2(a, b)), bits(__hgt2(a, b)), __hle2_mask(a, b), (int)__hbne2(a, b),
        bits(__lowhigh2highlow(a)), bits(__hadd2(__hmul2(a, c), b)));
}
KERNEL(half_scalars) {
    scalars(out, halves(in, 0).x, halves(in, 1).x, halves(in, 2).x);
}
KERNEL(half_pairs) {
    pairs(out, halves(in, 0), halves(in, 1), halves(in, 2));
}
KERNEL(bfloat_scalars) {
    scalars(out, brains(in, 0).x, brains(in, 1).x, brains(in, 2).x);
}
KERNEL(bfloat_pairs) {
    pairs(out, brains(in, 0), brains(in, 1), brains(in, 2));
}
KERNEL(narrow_conversions) {
    Columns put(out);
    float a = real(in, 0), b = real(in, 1);
    __half h = halves(in, 0).y;
    put(bits(__float2half_rz(a)), bits(__float2half_rd(a)), bits(__float2half_ru(a)),
        bits(__float2bfloat16_rz(a)), bits(__float2bfloat16_ru(a)), bits(__floats2half2_rn(a, b)),
        bits(__floats2bfloat162_rn(a, b)), bits(__double2half(long_real(in, 0))),
        bits(__int2half_rd(integer(in, 0))), bits(__ll2bfloat16_rn(long_integer(in, 0))), __half2float(h),
        __half2int_rn(h), (int)__half2ushort_rz(h), __bfloat162float(brains(in, 0).y));
}
KERNEL(eight_bit_floats) {
    Columns put(out);
    float2 pair = {real(in, 0), real(in, 1)};
    put((int)__nv_cvt_float2_to_fp8x2(pair, __NV_SATFINITE, __NV_E4M3),
        (int)__nv_cvt_float2_to_fp8x2(pair, __NV_SATFINITE, __NV_E5M2),
        (int)__nv_cvt_fp8_to_halfraw(THREAD, __NV_E4M3).x, (int)__nv_cvt_fp8_to_halfraw(THREAD, __NV_E5M2).x);
}
KERNEL(common_conversions) {
    Columns put(out);
    float a = real(in, 0), b = __uint_as_float(noise(in, 0) % 0x18000000 + 0x31000000);
    put(bits(__float2half(a)), bits(__float2half(b)), bits(__float2bfloat16(a)), bits(__float2bfloat16(b)),
        __half2float(__ushort_as_half(THREAD * 64 + THREAD % 3)));
}
KERNEL(half_atomics) {
    atomicAdd((__half *)out + THREAD % 7, __int2half_rn(in[THREAD] % 4));
    atomicAdd((__half2 *)out + 8 + THREAD % 5, __floats2half2_rn(1, -0.5f));
    atomicAdd((__nv_bfloat16 *)(out + 16) + THREAD % 33, __float2bfloat16(2));
}
