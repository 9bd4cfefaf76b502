/* From texels and weights to a fetch's results. A result has no more
 * precision than its format: that of a half for halves, and 16 bits for fractions. */
#include <math.h>

#include "sim/ops/formats.h"
#include "sim/ops/sampler.h"

/* A quad's texels keep so many bits below the last of the largest. Sums of quads are aligned in steps. */
enum { GUARD_BITS = 4, EXPONENT_STEP = 4, NO_EXPONENT = -1024 };

typedef struct {
    int fraction_bits, bias;
    uint32_t sign, infinity;
} FloatFormat;

static const FloatFormat HALF = {10, 15, 0x8000, 0x7C00}, SINGLE = {23, 127, 0x80000000, 0x7F800000};

/* A NaN keeps its payload. */
static uint32_t widen_half(uint32_t half) {
    uint32_t sign = (half & HALF.sign) << 16, magnitude = half & ~HALF.sign;
    if (magnitude >= HALF.infinity)
        return sign | SINGLE.infinity | magnitude << 13;
    return sign | (magnitude >> HALF.fraction_bits ? (magnitude << 13) + ((SINGLE.bias - HALF.bias) << 23)
                                                   : raw((float)magnitude * 0x1p-24F));
}

/* For a finite one. */
static int exponent_of(const FloatFormat *format, uint32_t bits) {
    int field = (int)((bits & ~format->sign) >> format->fraction_bits);
    return (field ? field : 1) - format->bias;
}

/* Subnormal floats count as 0, but not subnormal halves. */
static int64_t significand_of(const FloatFormat *format, uint32_t bits) {
    uint32_t one = 1U << format->fraction_bits;
    return bits & format->infinity ? one | (bits & (one - 1)) : format == &HALF ? bits & (one - 1) : 0;
}

static int64_t shift_down(int64_t value, int bits) {
    return value >> (bits < 63 ? bits : 63);
}

/* In units of 2^(exponent - fraction_bits - SUM_BITS). */
typedef struct {
    int64_t value;
    int exponent;
} Sum;
enum { SUM_BITS = GUARD_BITS + WEIGHT_BITS + EXPONENT_STEP - 1 };

static Sum sum_quad(const FloatFormat *format, const uint32_t *texels, const uint32_t *weights) {
    int largest = NO_EXPONENT;
    for (unsigned i = 0; i < QUAD; i++)
        if (weights[i] && significand_of(format, texels[i]) && exponent_of(format, texels[i]) > largest)
            largest = exponent_of(format, texels[i]);
    int64_t sum = 0;
    for (unsigned i = 0; i < QUAD; i++) {
        int64_t significand = weights[i] ? significand_of(format, texels[i]) : 0;
        if (significand)
            sum += shift_down(significand << GUARD_BITS, largest - exponent_of(format, texels[i])) *
                   (texels[i] & format->sign ? -(int64_t)weights[i] : weights[i]);
    }
    int exponent = (largest + EXPONENT_STEP - 1) & -EXPONENT_STEP;
    return (Sum){sum * (1 << (EXPONENT_STEP - 1 - (exponent - largest))), exponent};
}

/* To the nearest, and away from 0 at a tie. */
static uint32_t round_sum(const FloatFormat *format, Sum sum) {
    uint64_t magnitude = (uint64_t)(sum.value < 0 ? -sum.value : sum.value);
    int unit = sum.exponent - format->fraction_bits - SUM_BITS,
        exponent = unit + 63 - __builtin_clzll(magnitude);
    if (format == &HALF && exponent < 1 - format->bias)
        exponent = 1 - format->bias;
    int dropped = exponent - format->fraction_bits - unit;
    uint64_t significand =
        dropped > 0 ? (magnitude + (1ULL << (dropped - 1))) >> dropped : magnitude << -dropped;
    int64_t bits =
        (int64_t)(exponent + format->bias - 1) * (1 << format->fraction_bits) + (int64_t)significand;
    bool is_flushed = format == &SINGLE && bits < 1 << format->fraction_bits;
    return (is_flushed ? 0 : (uint32_t)bits) | (sum.value < 0 ? format->sign : 0);
}

/* Each tap's texels of one channel, or 0 where a lane does not take it. */
typedef uint32_t Texels[MOST_TAPS][WARP_SIZE];

/* An infinity or a NaN counts even where its weight was rounded to 0. */
static uint32_t blend_floats(const FloatFormat *format, const Taps *taps, Texels all, unsigned lane) {
    uint32_t signs = format->sign, special = 0, texels[MOST_TAPS] = {0}, weights[MOST_TAPS] = {0};
    for (unsigned i = 0; i < taps->count; i++) {
        if (!(taps->items[i].taking >> lane & 1))
            continue;
        weights[i] = taps->items[i].weights[lane];
        signs &= texels[i] = all[i][lane];
        if ((texels[i] & format->infinity) != format->infinity)
            continue;
        if ((texels[i] & ~format->sign) != format->infinity || (special && special != texels[i]))
            return format->sign - 1;
        special = texels[i];
    }
    if (special)
        return special;
    Sum total = sum_quad(format, texels, weights);
    for (unsigned first = QUAD; first < taps->count; first += QUAD) {
        Sum next = sum_quad(format, texels + first, weights + first);
        int exponent = next.exponent > total.exponent ? next.exponent : total.exponent;
        total = (Sum){shift_down(total.value, exponent - total.exponent) +
                          shift_down(next.value, exponent - next.exponent),
                      exponent};
    }
    return total.value ? round_sum(format, total) : signs;
}

/* The same for one quad of floats in all lanes, through doubles, which hold each sum exactly. Returns the
 * lanes that it has not served, which meet an infinity or a NaN. */
INLINE uint32_t blend_quads(const Tap *quad, Texels texels, uint32_t *values) {
    enum { FRACTION = 23, LOST = 52 - FRACTION, REBIAS = 1023 + WEIGHT_BITS - 127, FIELD = 0xFF };
    int32_t largest[WARP_SIZE] = {0};
    uint32_t special = 0, signs[WARP_SIZE];
    double sums[WARP_SIZE] = {0};
    ASSIGN_LANES(uint32_t, signs, ALL_LANES, SINGLE.sign);
    for (unsigned tap = 0; tap < QUAD; tap++) {
        uint32_t taking = quad[tap].taking;
        if (!taking)
            continue;
        EVERY_LANE(i) {
            int32_t field = (int32_t)(texels[tap][i] >> FRACTION & FIELD);
            special |= (0 - (uint32_t)(field == FIELD)) & lane_bit[i];
            field &= -(quad[tap].weights[i] != 0);
            largest[i] = field > largest[i] ? field : largest[i];
            signs[i] &= texels[tap][i] | ~(uint32_t)lane_select(taking, i);
        }
    }
    for (unsigned tap = 0; tap < QUAD; tap++) {
        if (!quad[tap].taking)
            continue;
        EVERY_LANE(i) {
            int32_t field = (int32_t)(texels[tap][i] >> FRACTION & FIELD),
                    cut = largest[i] - field - GUARD_BITS;
            uint32_t counts = 0 - (uint32_t)((field != 0) & (cut <= FRACTION));
            uint32_t kept = texels[tap][i] & counts & UINT32_MAX << ((cut < 0 ? 0 : cut) & 31);
            sums[i] += (double)real(kept) * (int32_t)quad[tap].weights[i];
        }
    }
    uint64_t bits[WARP_SIZE];
    memcpy(bits, sums, sizeof bits);
    EVERY_LANE(i) {
        int32_t field = (int32_t)(bits[i] >> 52 & 0x7FF) - REBIAS;
        uint32_t fraction = ((uint32_t)(bits[i] >> (LOST - 1)) % (2U << FRACTION) + 1) / 2;
        int32_t magnitude = (int32_t)((uint32_t)(field < 0 ? -1 : field) * (1U << FRACTION) + fraction);
        uint32_t is_zero = 0 - (uint32_t)(field == -REBIAS), sign = (uint32_t)(bits[i] >> 32) & SINGLE.sign;
        values[i] =
            (magnitude < 1 << FRACTION ? 0 : (uint32_t)magnitude) | (sign & ~is_zero) | (signs[i] & is_zero);
    }
    return special;
}

static int32_t largest_of(const TextureObject *texture, unsigned bytes) {
    return (1 << (8 * bytes - (texture->kind == CHANNEL_SIGNED))) - 1;
}

INLINE void make_fractions(int32_t largest, uint32_t *values) {
    EVERY_LANE(i) {
        int32_t value = (int32_t)values[i];
        values[i] = raw((float)(value < -largest ? -largest : value) / (float)largest);
    }
}

/* The sum of signed bytes is scaled by a little less than 32767 / 127. */
INLINE void blend_fractions(const TextureObject *texture, const Taps *taps, Texels texels, uint32_t *values) {
    int32_t sums[WARP_SIZE] = {0}, scale = texture->channel_bytes == 1 ? 257 : 1;
    for (unsigned tap = 0; tap < taps->count; tap++)
        if (taps->items[tap].taking)
            ASSIGN_LANES(int32_t, sums, ALL_LANES,
                         sums[i] + (int32_t)(texels[tap][i] * taps->items[tap].weights[i]));
    if (texture->channel_bytes == 1 && texture->kind == CHANNEL_SIGNED)
        ASSIGN_LANES(uint32_t, values, ALL_LANES, sums[i] + ((sums[i] + 16 * (sums[i] >> 12) + 64) >> 7));
    else
        ASSIGN_LANES(uint32_t, values, ALL_LANES, (sums[i] * scale + WHOLE_WEIGHT / 2) >> WEIGHT_BITS);
    make_fractions(largest_of(texture, 2), values);
}

static bool gives_fractions(const TextureObject *texture) {
    return texture->kind != CHANNEL_FLOAT && texture->channel_bytes < 4 &&
           !(texture->sampling.flags & SAMPLING_INTEGERS);
}

/* The border's colour becomes a texel. Integers take the low bits of the float. */
static uint32_t border_of(const TextureObject *texture, unsigned channel) {
    uint32_t bits = texture->sampling.border[channel];
    if (!bits || texture->channel_bytes == 4)
        return bits;
    double value = float_value(TYPE_F32, bits, false);
    if (texture->kind == CHANNEL_FLOAT)
        return (uint32_t)float_bits(TYPE_F16, value, ROUND_ZERO);
    if (gives_fractions(texture))
        bits = isnan(value) ? 0
                            : (uint32_t)lrint(fmin(fmax(value, texture->kind == CHANNEL_SIGNED ? -1 : 0), 1) *
                                              largest_of(texture, texture->channel_bytes));
    return bits & ((1U << 8 * texture->channel_bytes) - 1);
}

/* Signed integers are extended. */
INLINE void read_channel(const TextureObject *texture, const Tap *tap, unsigned channel, uint32_t *texels) {
    const uint64_t *at = tap->addresses;
    if (!tap->reading)
        memset(texels, 0, ROW_BYTES);
    else if (texture->channel_bytes == 4)
        ASSIGN_LANES(uint32_t, texels, ALL_LANES, ((const uint32_t *)host_pointer(at[i]))[channel]);
    else if (texture->channel_bytes == 2)
        ASSIGN_LANES(uint32_t, texels, ALL_LANES, ((const uint16_t *)host_pointer(at[i]))[channel]);
    else
        ASSIGN_LANES(uint32_t, texels, ALL_LANES, ((const uint8_t *)host_pointer(at[i]))[channel]);
    uint32_t others = ~tap->reading, taking = tap->taking, unused = 32 - 8 * texture->channel_bytes;
    uint32_t border = taking & others ? border_of(texture, channel) : 0;
    if (others)
        ASSIGN_LANES(uint32_t, texels, others, border & (uint32_t)lane_select(taking, i));
    if (texture->kind == CHANNEL_SIGNED)
        ASSIGN_LANES(uint32_t, texels, ALL_LANES, (int32_t)(texels[i] << unused) >> unused);
}

VECTORIZED static void filter_channel(const TextureObject *texture, const Taps *taps, const Tap *single,
                                      unsigned channel, uint32_t *values) {
    bool is_half = texture->kind == CHANNEL_FLOAT && texture->channel_bytes == 2;
    Texels texels;
    for (unsigned tap = 0; !single && tap < taps->count; tap++)
        if (taps->items[tap].taking)
            read_channel(texture, &taps->items[tap], channel, texels[tap]);
    if (single) {
        read_channel(texture, single, channel, values);
        if (gives_fractions(texture))
            make_fractions(largest_of(texture, texture->channel_bytes), values);
    } else if (texture->kind != CHANNEL_FLOAT) {
        blend_fractions(texture, taps, texels, values);
    } else {
        EACH_BIT(lane, is_half || taps->count > QUAD ? ALL_LANES : blend_quads(taps->items, texels, values)) {
            values[lane] = blend_floats(is_half ? &HALF : &SINGLE, taps, texels, lane);
        }
    }
    for (unsigned lane = 0; is_half && lane < WARP_SIZE; lane++)
        values[lane] = widen_half(values[lane]);
}

/* Integers cannot be blended: they come from the first tap. */
bool filter_taps(const TextureObject *texture, const TexelForm *form, const Taps *taps, unsigned result,
                 uint32_t *values) {
    unsigned channel = form->gathers ? form->component : result;
    bool blends = taps->count > 1 && (texture->kind == CHANNEL_FLOAT || gives_fractions(texture));
    if (channel >= texture->given.channels)
        return false;
    filter_channel(texture, taps,
                   form->gathers ? &taps->items[result]
                   : blends      ? NULL
                                 : taps->items,
                   channel, values);
    return true;
}
