/* A texture unit's arithmetic for a warp, as an H100's results show it. sampler.c finds the texels that a
 * fetch needs and their weights, and filter.c blends them. */
#ifndef CUDALAB_SIM_OPS_SAMPLER_H
#define CUDALAB_SIM_OPS_SAMPLER_H

#include "sim/ops/formats.h"
#include "sim/ops/texture.h"

enum { QUAD = 4, MOST_TAPS = 4 * QUAD, WEIGHT_BITS = 8, WHOLE_WEIGHT = 1 << WEIGHT_BITS };

/* One texel for each lane. */
typedef struct {
    /* The lanes that take it: it is not beyond a fraction of 0, though its weight may be rounded to 0. Of
     * those, the ones that read it from memory, and not from the border. */
    uint32_t taking, reading;
    uint32_t weights[WARP_SIZE];
    uint64_t addresses[WARP_SIZE];
} Tap;

/* One, or whole quads. A lane's weights add up to WHOLE_WEIGHT, but for those of a gather. */
typedef struct {
    unsigned count;
    Tap items[MOST_TAPS];
} Taps;

/* `inputs` has the rows up to TEXEL_LEVEL. Returns those of `lanes` that it has served: the first, and others
 * at the same level of detail. */
uint32_t sampler_find_taps(const TextureObject *, const TexelForm *, const uint32_t *const *inputs,
                           uint32_t lanes, Taps *);
/* Gives the bits of one of the four results, or false where the texture lacks its channel. All lanes'
 * addresses must be readable in a tap that any reads. */
bool filter_taps(const TextureObject *, const TexelForm *, const Taps *, unsigned result, uint32_t *values);

#endif
