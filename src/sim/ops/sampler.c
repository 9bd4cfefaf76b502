/* From coordinates to texels and weights. A position is a fixed-point number with 8 bits of fraction. The
 * whole weight is split between two levels, then along z, x and y, and each split is rounded. */
#include "sim/ops/sampler.h"

#include <math.h>

enum { OUTSIDE = -1, HALF_WEIGHT = WHOLE_WEIGHT / 2, CUBE_PRECISION = 22 };

/* Along one axis: the two texels that each lane's point lies between, and the weight of the second. */
typedef struct {
    int32_t texels[2][WARP_SIZE];
    uint32_t weights[WARP_SIZE];
    uint32_t between; /* the lanes where that is not 0 */
} Spans;

typedef struct {
    const TextureObject *texture;
    const TexelForm *form;
    const uint32_t *coordinates[3];
    int32_t layers[WARP_SIZE];
    Taps *taps;
} Fetch;

INLINE int32_t clamp(int32_t value, int32_t low, int32_t high) {
    value = value < low ? low : value;
    return value > high ? high : value;
}

/* Within `limit` of 0. NaN and subnormals count as 0. */
INLINE float bounded(uint32_t bits, float limit) {
    int32_t magnitude = (int32_t)(bits & INT32_MAX), most = (int32_t)raw(limit);
    uint32_t is_usual = 0 - (uint32_t)((magnitude >= 0x00800000) & (magnitude <= 0x7F800000));
    return real(((uint32_t)(magnitude < most ? magnitude : most) | (bits & 0x80000000)) & is_usual);
}

INLINE int32_t round_down(float value) {
    int32_t whole = (int32_t)value;
    return whole - ((float)whole > value);
}

/* The bits of fraction that a normalized coordinate keeps, which are more in a large texture. */
static unsigned precision_of(const TextureObject *texture, const Level *level, unsigned axis) {
    const uint32_t *size = level->size;
    uint32_t side = axis == 2 ? 0 : size[0] > size[1] ? size[0] : size[1];
    if (side > (texture->level_count > 1 ? 1U << 14 : 1U << 16))
        return 23;
    return side > 1 << 13 || (texture->rank == 3 && size[2] > 1 << 11) ? 22 : 21;
}

/* In 512ths of a texel. With a precision, the coordinates are normalized. */
INLINE void find_positions(const uint32_t *coordinates, bool repeats, int32_t size, unsigned precision,
                           int32_t *positions) {
    if (!precision) {
        ASSIGN_LANES(int32_t, positions, ALL_LANES,
                     round_down(bounded(coordinates[i], 0x1p18F) * (2 * WHOLE_WEIGHT)));
        return;
    }
    float limit = repeats ? 0x1p24F : 2, period = repeats ? 2 : 0, scale = (float)(1 << precision);
    int32_t kept = repeats ? (2 << precision) - 1 : -1;
    uint64_t shift = precision - WEIGHT_BITS - 1;
    EVERY_LANE(i) {
        float value = bounded(coordinates[i], limit);
        int32_t fixed = round_down((value - period * (float)(int32_t)(value / 2)) * scale) & kept;
        positions[i] = (int32_t)((uint64_t)((int64_t)fixed * size) >> shift);
    }
}

/* A texel of a mode that repeats is at most one beyond two periods of the image. */
INLINE void apply_mode(AddressMode mode, int32_t size, int32_t *texels) {
    if (mode == ADDRESS_CLAMP) {
        ASSIGN_LANES(int32_t, texels, ALL_LANES, clamp(texels[i], 0, size - 1));
    } else if (mode == ADDRESS_BORDER) {
        ASSIGN_LANES(int32_t, texels, ALL_LANES, (uint32_t)texels[i] < (uint32_t)size ? texels[i] : OUTSIDE);
    } else {
        int32_t flips = -(mode == ADDRESS_MIRROR), start = mode == ADDRESS_MIRROR ? 2 * size : -size;
        EVERY_LANE(i) {
            int32_t texel =
                texels[i] + (texels[i] < 0 ? 2 * size : 0) - (texels[i] >= 2 * size ? 2 * size : 0);
            texels[i] = texel < size ? texel : start + (texel ^ flips);
        }
    }
}

INLINE void find_spans(const Fetch *fetch, const Level *level, unsigned axis, Spans *spans) {
    const TextureObject *texture = fetch->texture;
    bool is_normalized =
        texture->sampling.flags & SAMPLING_NORMALIZED || fetch->form->is_cube || texture->level_count > 1;
    AddressMode mode = texture->sampling.address_modes[axis];
    bool is_absent = axis == 1 && texture->rank == 1 && texture->given.flags & ARRAY_LAYERED;
    mode = !is_absent && (is_normalized || mode == ADDRESS_BORDER) ? mode : ADDRESS_CLAMP;
    int32_t size = (int32_t)level->size[axis], positions[WARP_SIZE];
    find_positions(fetch->coordinates[axis], mode == ADDRESS_WRAP || mode == ADDRESS_MIRROR, size,
                   is_normalized ? precision_of(texture, level, axis) : 0, positions);
    uint32_t between = 0;
    if (texture->sampling.filters || fetch->form->gathers) {
        uint32_t inner = mode == ADDRESS_CLAMP ? (uint32_t)size - 1 : 0,
                 is_free = 0 - (uint32_t)(mode != ADDRESS_CLAMP);
        EVERY_LANE(i) {
            int32_t position = ((positions[i] + 1) >> 1) - HALF_WEIGHT, texel = position >> WEIGHT_BITS;
            spans->texels[0][i] = texel;
            spans->texels[1][i] = texel + 1;
            spans->weights[i] =
                (uint32_t)position % WHOLE_WEIGHT & (is_free | (0 - (uint32_t)((uint32_t)texel < inner)));
            between |= (0 - (uint32_t)(spans->weights[i] != 0)) & lane_bit[i];
        }
        apply_mode(mode, size, spans->texels[1]);
    } else {
        ASSIGN_LANES(int32_t, spans->texels[0], ALL_LANES, positions[i] >> (WEIGHT_BITS + 1));
        memset(spans->weights, 0, sizeof spans->weights);
    }
    apply_mode(mode, size, spans->texels[0]);
    spans->between = between;
}

/* The caller gives it its weights. */
INLINE Tap *add_tap(const Fetch *fetch, const Level *level, const int32_t *x, const int32_t *y,
                    const int32_t *z, uint32_t lanes) {
    Tap *tap = &fetch->taps->items[fetch->taps->count++];
    tap->taking = tap->reading = lanes;
    if (!lanes)
        return tap;
    uint32_t outside = 0, height = level->size[1], pitch = (uint32_t)level->pitch,
             bytes = fetch->texture->texel_bytes;
    uint64_t start = level->address;
    EVERY_LANE(i) {
        outside |= (uint32_t)((x[i] | y[i] | z[i]) >> 31) & lane_bit[i];
        tap->addresses[i] = start + (uint64_t)((uint32_t)z[i] * height + (uint32_t)y[i]) * pitch +
                            (uint64_t)(uint32_t)x[i] * bytes;
    }
    tap->reading &= ~outside;
    return tap;
}

INLINE uint32_t share(uint32_t whole, uint32_t weight) {
    return (whole * weight + HALF_WEIGHT) >> WEIGHT_BITS;
}

INLINE void add_quad(const Fetch *fetch, const Level *level, const Spans *x, const Spans *y, const int32_t *z,
                     const uint32_t *wholes, uint32_t lanes) {
    Tap *quad = &fetch->taps->items[fetch->taps->count];
    for (unsigned i = 0; i < QUAD; i++)
        add_tap(fetch, level, x->texels[i % 2], y->texels[i / 2], z,
                lanes & (i % 2 ? x->between : ALL_LANES) & (i / 2 ? y->between : ALL_LANES));
    EVERY_LANE(i) {
        uint32_t right = share(wholes[i], x->weights[i]), left = wholes[i] - right;
        uint32_t first = share(left, WHOLE_WEIGHT - y->weights[i]), last = share(right, y->weights[i]);
        quad[0].weights[i] = first;
        quad[1].weights[i] = right - last;
        quad[2].weights[i] = left - first;
        quad[3].weights[i] = last;
    }
}

/* A line is a plane of one row, which is read at y = 0. With a border, filtering thus halves it, unless it
 * has layers. */
VECTORIZED static void add_level(const Fetch *fetch, unsigned index, const uint32_t *wholes, bool blends,
                                 uint32_t lanes) {
    const Level *level = &fetch->texture->levels[index];
    Spans spans[3], *x = &spans[0], *y = &spans[1], *z = &spans[2];
    bool is_volume = fetch->texture->rank == 3;
    for (unsigned axis = 0; axis < 2U + is_volume; axis++)
        find_spans(fetch, level, axis, &spans[axis]);
    const int32_t *plane = is_volume ? z->texels[0] : fetch->layers;
    if (fetch->form->gathers || !blends) {
        for (unsigned i = 0; i < (fetch->form->gathers ? QUAD : 1); i++) {
            Tap *tap = add_tap(fetch, level, x->texels[i == 1 || i == 2],
                               y->texels[fetch->form->gathers && i < 2], plane, lanes);
            memcpy(tap->weights, wholes, sizeof tap->weights);
        }
    } else if (is_volume && z->between & lanes) {
        uint32_t near[WARP_SIZE], far[WARP_SIZE];
        EVERY_LANE(i) {
            near[i] = share(wholes[i], WHOLE_WEIGHT - z->weights[i]);
            far[i] = wholes[i] - near[i];
        }
        add_quad(fetch, level, x, y, plane, near, lanes);
        add_quad(fetch, level, x, y, z->texels[1], far, lanes & z->between);
    } else {
        add_quad(fetch, level, x, y, plane, wholes, lanes);
    }
}

/* Turns directions into faces, and places on them. */
static void aim_at_cube(Fetch *fetch, uint32_t places[2][WARP_SIZE]) {
    for (unsigned lane = 0; lane < WARP_SIZE; lane++) {
        float d[3];
        for (unsigned axis = 0; axis < 3; axis++)
            d[axis] = bounded(fetch->coordinates[axis][lane], INFINITY);
        int axis = fabsf(d[2]) >= fmaxf(fabsf(d[0]), fabsf(d[1])) ? 2 : fabsf(d[1]) >= fabsf(d[0]);
        float sign = d[axis] < 0 ? -1 : 1, scale = 1 / fabsf(d[axis]);
        const float sides[] = {axis == 0   ? -sign * d[2]
                               : axis == 1 ? d[0]
                                           : sign * d[0],
                               axis == 1 ? sign * d[2] : -d[1]};
        fetch->layers[lane] = fetch->layers[lane] * CUBE_FACES + 2 * axis + (sign < 0);
        for (unsigned i = 0; i < 2; i++) {
            int32_t fixed = round_down(bounded(raw(sides[i] * scale), 1) * (1 << CUBE_PRECISION));
            places[i][lane] = raw((float)fixed / (2 << CUBE_PRECISION) + 0.5F);
        }
    }
    fetch->coordinates[0] = places[0];
    fetch->coordinates[1] = places[1];
}

static int32_t fixed_level(float level) {
    return (int32_t)(bounded(raw(level), 2 * MOST_LEVELS) * WHOLE_WEIGHT);
}

/* In 256ths. */
static uint32_t level_of(const TextureObject *texture, const TexelForm *form, uint32_t bits) {
    const Sampling *sampling = &texture->sampling;
    int32_t level = form->has_level ? fixed_level(real(bits)) + fixed_level(sampling->level_bias) : 0;
    level = clamp(level, fixed_level(sampling->lowest_level), fixed_level(sampling->highest_level));
    level = clamp(level, 0, (int32_t)(texture->level_count - 1) * WHOLE_WEIGHT);
    return (uint32_t)(sampling->blends_levels ? level : (level + HALF_WEIGHT) & -WHOLE_WEIGHT);
}

static uint32_t add_levels(const Fetch *fetch, const uint32_t *levels, uint32_t lanes) {
    uint32_t index = level_of(fetch->texture, fetch->form, levels[first_lane(lanes)]) / WHOLE_WEIGHT;
    uint32_t finer[WARP_SIZE], coarser[WARP_SIZE], between = 0;
    for (unsigned lane = 0; lane < WARP_SIZE; lane++) {
        uint32_t level = level_of(fetch->texture, fetch->form, levels[lane]);
        coarser[lane] = fetch->form->gathers ? 0 : level % WHOLE_WEIGHT;
        finer[lane] = WHOLE_WEIGHT - coarser[lane];
        lanes &= level / WHOLE_WEIGHT == index ? ALL_LANES : ~lane_bit[lane];
        between |= coarser[lane] ? lane_bit[lane] : 0;
    }
    add_level(fetch, index, finer, fetch->texture->sampling.filters || fetch->texture->sampling.blends_levels,
              lanes);
    if (between & lanes)
        add_level(fetch, index + 1, coarser, true, between & lanes);
    return lanes;
}

/* Whole coordinates know no address mode: outside, a lane takes nothing. */
VECTORIZED static void add_exact_tap(const Fetch *fetch, uint32_t lanes) {
    const Level *level = &fetch->texture->levels[0];
    const uint32_t *x = fetch->coordinates[0], *y = fetch->coordinates[1];
    const uint32_t *z = fetch->form->rank == 3 ? fetch->coordinates[2] : (const uint32_t *)fetch->layers;
    uint32_t inside = 0, width = level->size[0], height = level->size[1], depth = level->size[2];
    EVERY_LANE(i) {
        inside |= (0 - (uint32_t)((x[i] < width) & (y[i] < height) & (z[i] < depth))) & lane_bit[i];
    }
    Tap *tap =
        add_tap(fetch, level, (const int32_t *)x, (const int32_t *)y, (const int32_t *)z, lanes & inside);
    ASSIGN_LANES(uint32_t, tap->weights, ALL_LANES, WHOLE_WEIGHT);
}

uint32_t sampler_find_taps(const TextureObject *texture, const TexelForm *form, const uint32_t *const *inputs,
                           uint32_t lanes, Taps *taps) {
    Fetch fetch = {texture, form, {inputs[TEXEL_X], inputs[TEXEL_Y], inputs[TEXEL_Z]}, .taps = taps};
    uint32_t last = texture->levels[0].size[2] / (form->is_cube ? CUBE_FACES : 1) - 1;
    uint32_t places[2][WARP_SIZE], wholes[WARP_SIZE];
    if (form->is_layered)
        ASSIGN_LANES(int32_t, fetch.layers, ALL_LANES,
                     inputs[TEXEL_LAYER][i] < last ? inputs[TEXEL_LAYER][i] : last);
    if (form->is_cube)
        aim_at_cube(&fetch, places);
    taps->count = 0;
    if (form->has_integers) {
        add_exact_tap(&fetch, lanes);
    } else if (texture->level_count > 1) {
        lanes = add_levels(&fetch, inputs[TEXEL_LEVEL], lanes);
    } else {
        ASSIGN_LANES(uint32_t, wholes, ALL_LANES, WHOLE_WEIGHT);
        add_level(&fetch, 0, wholes, texture->sampling.filters, lanes);
    }
    return lanes;
}
