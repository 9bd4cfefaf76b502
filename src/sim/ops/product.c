/* Hopper's tensor cores add all the products of an instruction and C in one step (arXiv 2511.10909). A
 * product is exact, and keeps the sum of its factors' exponents even where it is 2 or more. Every term is cut
 * toward zero at a fixed number of bits below the largest exponent, and the exact sum of what remains is
 * rounded once. A result of zero is positive, even where a negative sum has underflowed.
 *
 * Floats and 32-bit integers can hold all of that unless an exponent is extreme, so eight columns are done at
 * a time. The elements for which they cannot are done again in doubles. */
#include "sim/ops/product.h"

#include "sim/ops/formats.h"

enum {
    STRIP = 8, /* columns */
    MOST_FACTORS = MOST_PRODUCT_ROWS * MOST_PRODUCT_DEPTH,
    MOST_SUMS = MOST_PRODUCT_ROWS * STRIP,
    ALIGNED_BITS = 25,
    FP8_ALIGNED_BITS = 13,
    /* Within these exponents, no product and no sum leaves the normal floats in a way that matters. */
    TAME_FACTOR = 60,
    TAME_SUM = 100,
    /* A zero never has the largest exponent, and whatever meets a wild number is wild. */
    ZERO_EXPONENT = -1000,
    WILD_EXPONENT = 4000,
};

INLINE float two_to(int32_t exponent) {
    return real((uint32_t)(exponent + 127) << 23);
}

/* Without a branch, which GCC would not vectorise around floats. */
INLINE uint32_t choose(bool condition, uint32_t yes, uint32_t no) {
    return no ^ ((yes ^ no) & (0 - (uint32_t)condition));
}

static bool is_fp8(Type type) {
    return type == TYPE_E4M3 || type == TYPE_E5M2;
}

static int least_exponent(Type type) {
    return 2 - (1 << (ptx_types[type].exponent_bits - 1));
}

/* A TF32 is the top of a float, and the rest is ignored. */
static unsigned ignored_bits(Type type) {
    return type == TYPE_TF32 ? 13 : 0;
}

static int aligned_bits(const Product *product) {
    return is_fp8(product->a) ? FP8_ALIGNED_BITS : ALIGNED_BITS;
}

/* Terms are never aligned to a smaller exponent than this. */
static int least_top(const Product *product) {
    return least_exponent(product->d) - 7;
}

/* The bits of an FP32 result that can be set. */
static uint32_t result_mask(const Product *product) {
    return is_fp8(product->a) ? UINT32_MAX << (23 - FP8_ALIGNED_BITS) : UINT32_MAX;
}

/* One element, whatever its exponents */

typedef struct {
    double value;
    int exponent;
} Term;

static Term term_of(Type type, uint32_t bits) {
    double value = float_value(type, bits >> ignored_bits(type), false);
    int exponent = (int)(bits_of_double(value) >> 52 & 0x7FF) - 1023, least = least_exponent(type);
    return (Term){value, value == 0 ? ZERO_EXPONENT : exponent < least ? least : exponent};
}

static uint32_t add_one(const Product *product, const uint32_t *row, const uint32_t *column, uint32_t c) {
    Term first = term_of(product->c, c);
    double terms[MOST_PRODUCT_DEPTH + 1] = {first.value}, sum = first.value;
    int top = first.exponent > least_top(product) ? first.exponent : least_top(product);
    for (size_t k = 0; k < product->k && !isnan(sum); k++) {
        Term a = term_of(product->a, row[k]), b = term_of(product->b, column[k * STRIP]);
        sum += terms[k + 1] = a.value * b.value;
        top = a.exponent + b.exponent > top ? a.exponent + b.exponent : top;
    }
    if (!isfinite(sum))
        return (uint32_t)float_bits(product->d, sum, ROUND_NEAREST);
    int64_t units = 0;
    for (unsigned k = 0; k <= product->k; k++)
        units += (int64_t)(terms[k] * power_of_two(aligned_bits(product) - top));
    sum = (double)units * power_of_two(top - aligned_bits(product));
    bool to_nearest = product->d == TYPE_F16 || fabs(sum) >= 0x1p128;
    uint32_t bits = (uint32_t)float_bits(product->d, sum, to_nearest ? ROUND_NEAREST : ROUND_ZERO);
    bits &= product->d == TYPE_F16 ? UINT32_MAX : result_mask(product);
    return float_value(product->d, bits, false) == 0 ? 0 : bits;
}

/* A strip of columns */

/* `count` is a multiple of 32. A number above 2^tame, or one that is not finite, becomes a wild zero. */
INLINE void split(Type type, const uint32_t *elements, size_t count, int32_t tame, float *values,
                  int32_t *exponents) {
    unsigned fraction_bits = ptx_types[type].fraction_bits, ignored = ignored_bits(type),
             sign_shift = 31 - ptx_types[type].exponent_bits - fraction_bits;
    int32_t least = least_exponent(type), one = 1 << fraction_bits, all = INT32_MAX >> sign_shift;
    int32_t infinite = all + 1 - (type == TYPE_E4M3 ? 1 : one),
            wild = tame < 1 - least ? (tame + 2 - least) << fraction_bits : infinite;
    float unit = two_to(-(int32_t)fraction_bits);
    for (size_t at = 0; at < count; at += WARP_SIZE) {
        EVERY_LANE(i) {
            uint32_t bits = elements[at + i] >> ignored;
            int32_t magnitude = (int32_t)bits & all, field = magnitude >> fraction_bits;
            int32_t steps = (field > 1 ? field : 1) - 1;
            float value = (float)(magnitude - (steps << fraction_bits)) * unit * two_to(least + steps);
            values[at + i] = real(choose(magnitude >= wild, 0, raw(value) | (bits << sign_shift & 1U << 31)));
            exponents[at + i] =
                (int32_t)choose(magnitude >= wild, WILD_EXPONENT,
                                choose(!magnitude, (uint32_t)ZERO_EXPONENT, (uint32_t)(least + steps)));
        }
    }
}

typedef struct {
    _Alignas(32) float a[MOST_FACTORS], b[MOST_PRODUCT_DEPTH * STRIP], c[MOST_SUMS];
    int32_t a_exponents[MOST_FACTORS], b_exponents[MOST_PRODUCT_DEPTH * STRIP];
    int32_t tops[MOST_SUMS];                      /* the largest exponent among an element's terms */
    int32_t units[MOST_SUMS], c_units[MOST_SUMS]; /* its products and its C, whose sum may need 33 bits */
} Strip;

INLINE bool is_tame(int32_t top) {
    return (uint32_t)(top + TAME_SUM) <= 2 * TAME_SUM;
}

/* The compiler must know `depth`: it vectorises along the strip once it has unrolled the loops within.
 * Returns whether any element is wild. */
INLINE bool add_products(Strip *strip, size_t rows, size_t depth, int32_t fraction_bits) {
    uint32_t wild[STRIP] = {0};
    for (size_t row = 0; row < rows; row++) {
        for (size_t i = 0; i < STRIP; i++) {
            /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): it takes C for empty */
            int32_t top = strip->tops[row * STRIP + i], units = 0;
#pragma GCC unroll 32
            for (size_t k = 0; k < depth; k++) {
                int32_t exponent = strip->a_exponents[row * depth + k] + strip->b_exponents[k * STRIP + i];
                top = exponent > top ? exponent : top;
            }
            float scale = real(choose(is_tame(top), raw(two_to(fraction_bits - top)), 0));
#pragma GCC unroll 32
            for (size_t k = 0; k < depth; k++)
                units += (int32_t)(strip->a[row * depth + k] * strip->b[k * STRIP + i] * scale);
            strip->tops[row * STRIP + i] = top;
            strip->units[row * STRIP + i] = units;
            strip->c_units[row * STRIP + i] = (int32_t)(strip->c[row * STRIP + i] * scale);
            wild[i] |= (uint32_t)!is_tame(top) & (top > ZERO_EXPONENT / 2);
        }
    }
    return memcmp(wild, (uint32_t[STRIP]){0}, sizeof wild) != 0;
}

/* An element's sum as a float: cut to 24 bits, and with `sticky` odd where that loses any. */
INLINE uint32_t cut_sum(const Strip *strip, size_t at, int32_t fraction_bits, bool sticky) {
    int32_t products = strip->units[at], c = strip->c_units[at];
    uint32_t wrapped = (uint32_t)products + (uint32_t)c;
    uint32_t negative = (uint32_t)(((products & c) | ((products | c) & (int32_t)wrapped)) >> 31);
    uint32_t magnitude = (wrapped ^ negative) - negative, lost = magnitude >> 24;
    lost |= lost >> 1;
    lost |= lost >> 2;
    lost |= lost >> 4;
    uint32_t kept = (magnitude | (sticky ? (magnitude & lost) + lost : 0)) & ~lost;
    float value = (float)(int32_t)(kept >> 8) * 256 + (float)(int32_t)(kept & 255);
    int32_t top = (int32_t)choose(is_tame(strip->tops[at]), (uint32_t)strip->tops[at], 0);
    return raw(value * two_to(top - fraction_bits)) | negative << 31;
}

/* To nearest even, for a finite float. Adding a half leaves a subnormal's bits at the bottom. */
INLINE uint32_t half_of(uint32_t bits) {
    int32_t magnitude = (int32_t)(bits & INT32_MAX);
    int32_t normal = (magnitude - ((127 - 15) << 23) + 0xFFF + (magnitude >> 13 & 1)) >> 13;
    uint32_t subnormal = raw(real((uint32_t)magnitude) + 0.5F) - raw(0.5F);
    uint32_t half =
        choose(magnitude < (127 - 14) << 23, subnormal, (uint32_t)(normal < 0x7C00 ? normal : 0x7C00));
    return half | choose(half != 0, bits >> 16 & 0x8000, 0);
}

/* For a strip that has A already. `b` and `sums` have only its columns. */
VECTORIZED static void add_strip(const Product *product, Strip *strip, const uint32_t *a, const uint32_t *b,
                                 uint32_t *sums) {
    size_t count = (size_t)product->m * STRIP;
    int32_t fraction_bits = aligned_bits(product);
    uint32_t results[MOST_SUMS], mask = result_mask(product);
    split(product->b, b, (size_t)product->k * STRIP, TAME_FACTOR, strip->b, strip->b_exponents);
    split(product->c, sums, count, TAME_SUM, strip->c, strip->tops);
    /* That of FP32 is not tame, and would make wild every element that has only zeros. */
    int32_t least = is_tame(least_top(product)) ? least_top(product) : ZERO_EXPONENT;
    for (size_t at = 0; at < count; at += WARP_SIZE)
        ASSIGN_LANES(int32_t, &strip->tops[at], ALL_LANES,
                     strip->tops[at + i] > least ? strip->tops[at + i] : least);
    bool any_wild = product->k == 4    ? add_products(strip, product->m, 4, fraction_bits)
                    : product->k == 8  ? add_products(strip, product->m, 8, fraction_bits)
                    : product->k == 16 ? add_products(strip, product->m, 16, fraction_bits)
                                       : add_products(strip, product->m, 32, fraction_bits);
    for (size_t at = 0; at < count; at += WARP_SIZE) {
        if (product->d == TYPE_F16) {
            EVERY_LANE(i) {
                results[at + i] = half_of(cut_sum(strip, at + i, fraction_bits, true));
            }
        } else {
            EVERY_LANE(i) {
                results[at + i] = cut_sum(strip, at + i, fraction_bits, false) & mask;
            }
        }
    }
    for (size_t at = 0; any_wild && at < count; at++)
        if (!is_tame(strip->tops[at]))
            results[at] = add_one(product, &a[at / STRIP * product->k], &b[at % STRIP], sums[at]);
    memcpy(sums, results, count * sizeof *sums);
}

static void copy_strip(uint32_t *to, size_t to_stride, const uint32_t *from, size_t stride, size_t rows) {
    for (size_t row = 0; row < rows; row++)
        memcpy(&to[row * to_stride], &from[row * stride], STRIP * sizeof *to);
}

VECTORIZED static void add_floats(const Product *product, const uint32_t *a, const uint32_t *b,
                                  uint32_t *sums) {
    Strip strip;
    split(product->a, a, (size_t)product->m * product->k, TAME_FACTOR, strip.a, strip.a_exponents);
    if (product->n == STRIP) {
        add_strip(product, &strip, a, b, sums);
        return;
    }
    for (size_t column = 0; column < product->n; column += STRIP) {
        uint32_t strip_b[MOST_PRODUCT_DEPTH * STRIP], strip_sums[MOST_SUMS];
        copy_strip(strip_b, STRIP, &b[column], product->n, product->k);
        copy_strip(strip_sums, STRIP, &sums[column], product->n, product->m);
        add_strip(product, &strip, a, strip_b, strip_sums);
        copy_strip(&sums[column], product->n, strip_sums, STRIP, product->m);
    }
}

static uint32_t widen(Type type, uint32_t bits) {
    uint32_t magnitude = bits & 0x7F;
    if (type == TYPE_E5M2)
        return bits << 8;
    if (magnitude >= 8 && magnitude != 0x7F)
        return (bits & 0x80) << 8 | ((magnitude << 7) + ((15 - 7) << 10));
    return magnitude ? (uint32_t)float_bits(TYPE_F16, float_value(type, bits, false), ROUND_NEAREST) : 0;
}

static uint32_t add_plainly(Type type, uint32_t a, uint32_t b) {
    if (type == TYPE_F32)
        return isnan(real(a) + real(b)) ? INT32_MAX : raw(real(a) + real(b));
    return (uint32_t)float_bits(type, float_value(type, a, false) + float_value(type, b, false),
                                ROUND_NEAREST);
}

/* Hopper has no instruction for a warp's FP8. ptxas widens it to FP16, and adds from zero the first two of
 * every four products, then the other two, and last C, in an ordinary addition. */
static void add_through_halves(const Product *product, const uint32_t *a, const uint32_t *b, uint32_t *sums) {
    size_t m = product->m, n = product->n, depth = product->k / 2;
    Product half = {TYPE_F16,        TYPE_F16,   product->d,         product->d,
                    .m = product->m, .n = STRIP, .k = product->k / 2};
    for (size_t column = 0; column < n; column += STRIP) {
        uint32_t half_a[MOST_FACTORS], half_b[MOST_PRODUCT_DEPTH * STRIP], partial[MOST_SUMS] = {0};
        for (size_t pair = 0; pair < 4; pair += 2) {
            for (size_t k = 0; k < depth; k++) {
                size_t from = k / 2 * 4 + pair + k % 2;
                for (size_t row = 0; row < m; row++)
                    half_a[row * depth + k] = widen(product->a, a[row * product->k + from]);
                for (size_t i = 0; i < STRIP; i++)
                    half_b[k * STRIP + i] = widen(product->b, b[from * n + column + i]);
            }
            add_floats(&half, half_a, half_b, partial);
        }
        for (size_t at = 0; at < m * STRIP; at++) {
            uint32_t *sum = &sums[at / STRIP * n + column + at % STRIP];
            *sum = add_plainly(product->d, *sum, partial[at]);
        }
    }
}

INLINE int32_t byte_value(uint32_t bits, uint32_t sign) {
    return (int32_t)((bits & 0xFF) ^ sign) - (int32_t)sign;
}

VECTORIZED static void add_integers(const Product *product, const uint32_t *a, const uint32_t *b,
                                    uint32_t *sums) {
    uint32_t a_sign = product->a == TYPE_S8 ? 0x80 : 0, b_sign = product->b == TYPE_S8 ? 0x80 : 0;
    size_t n = product->n, depth = product->k;
    bool saturates = product->saturates;
    for (size_t row = 0; row < product->m; row++) {
        for (size_t column = 0; column < n; column += STRIP) {
            int32_t dots[STRIP] = {0};
            for (size_t k = 0; k < depth; k++)
                for (size_t i = 0; i < STRIP; i++)
                    dots[i] +=
                        byte_value(a[row * depth + k], a_sign) * byte_value(b[k * n + column + i], b_sign);
            for (size_t i = 0; i < STRIP; i++) {
                uint32_t c = sums[row * n + column + i], sum = c + (uint32_t)dots[i];
                bool overflows = ((c ^ sum) & ((uint32_t)dots[i] ^ sum)) >> 31;
                sums[row * n + column + i] = choose(overflows & saturates, INT32_MAX + (c >> 31), sum);
            }
        }
    }
}

bool product_goes_through_halves(const Product *product) {
    return is_fp8(product->a) && !product->by_warpgroup;
}

void product_add(const Product *product, const uint32_t *a, const uint32_t *b, uint32_t *sums) {
    if (!type_is_float(product->a))
        add_integers(product, a, b, sums);
    else if (product_goes_through_halves(product))
        add_through_halves(product, a, b, sums);
    else
        add_floats(product, a, b, sums);
}

INLINE uint32_t either(uint32_t mark, uint32_t other) {
    return choose(mark != 0, mark, other);
}

VECTORIZED static void spread_by_lines(const Product *product, const uint32_t *a, const uint32_t *b,
                                       uint32_t *restrict sums) {
    size_t n = product->n, depth = product->k;
    uint32_t columns[MOST_PRODUCT_COLUMNS] = {0};
    for (size_t k = 0; k < depth; k++)
        for (size_t column = 0; column < n; column += STRIP)
            for (size_t i = 0; i < STRIP; i++)
                columns[column + i] = either(columns[column + i], b[k * n + column + i]);
    for (size_t row = 0; row < product->m; row++, sums += n) {
        uint32_t mark = 0;
        for (size_t k = 0; k < depth && !mark; k++)
            mark = a[row * depth + k];
        for (size_t column = 0; column < n; column += STRIP)
            for (size_t i = 0; i < STRIP; i++)
                sums[column + i] = either(sums[column + i], either(mark, columns[column + i]));
    }
}

VECTORIZED static void spread_by_terms(const Product *product, Marked a, Marked b, uint32_t *restrict sums) {
    size_t n = product->n, depth = product->k;
    for (size_t row = 0; row < product->m; row++, sums += n) {
        for (size_t k = 0; k < depth; k++) {
            uint32_t mark = a.marks[row * depth + k];
            const uint32_t *elements = &b.elements[k * n], *marks = &b.marks[k * n];
            if (!mark && !a.elements[row * depth + k])
                continue;
            for (size_t column = 0; column < n; column += STRIP) {
                for (size_t i = 0; i < STRIP; i++) {
                    size_t at = column + i;
                    sums[at] = either(sums[at], choose(elements[at] | marks[at], either(mark, marks[at]), 0));
                }
            }
        }
    }
}

void product_spread(const Product *product, Marked a, Marked b, uint32_t *sum_marks) {
    if (type_is_float(product->a))
        spread_by_lines(product, a.marks, b.marks, sum_marks);
    else
        spread_by_terms(product, a, b, sum_marks);
}

CountKind product_count_kind(const Product *product) {
    switch (product_goes_through_halves(product) ? TYPE_F16 : product->a) {
    case TYPE_F16:
        return product->d == TYPE_F16 ? COUNT_flops_tensor_fp16_acc16 : COUNT_flops_tensor_fp16;
    case TYPE_BF16:
        return COUNT_flops_tensor_bf16;
    case TYPE_TF32:
        return COUNT_flops_tensor_tf32;
    case TYPE_F64:
        return COUNT_flops_tensor_fp64;
    default:
        return is_fp8(product->a) ? COUNT_flops_tensor_fp8 : COUNT_flops_tensor_int8;
    }
}
