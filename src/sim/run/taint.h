/* Follows undefined values through registers: those from memory that nothing wrote, and from a shuffle's
 * absent lanes. Reading one is no error, and nor is computing with it. Only its use is: to steer what has
 * effects, to choose an address to write, or to make a result in global memory.
 *
 * A frame has no taints until such a value reaches it, so sound code pays one test for each instruction. */
#ifndef CUDALAB_SIM_RUN_TAINT_H
#define CUDALAB_SIM_RUN_TAINT_H

#include "sim/run/lanes.h"

/* Where an undefined value came from. */
struct Origin {
    const Op *op;
    uint64_t address; /* for a shuffle, the absent lane */
    uint16_t thread;
    uint8_t space; /* SPACE_REG for a shuffle */
    bool is_padding;
};

/* One more than a position in Block.origins, twice; plus 1 where the value is no longer a mere copy. */
typedef uint32_t Cause;
enum { CAUSE_COMPUTED = 1 };

/* For a row. Only `lanes` have undefined bits, and a cause. */
typedef struct {
    uint32_t lanes;
    Cause causes[WARP_SIZE];
    uint64_t bits[WARP_SIZE];
} Taint;

struct FrameTaints {
    /* Lanes that took a branch by an undefined value. All that they compute until it joins is undefined. */
    uint32_t steered, joins[WARP_SIZE];
    Cause steered_by[WARP_SIZE];
    Taint rows[];
};

Cause taint_cause(Warp *, Origin);
void taint_clear_frame(Frame *);
/* Before an instruction of a tainted frame. Loads and collectives add what is theirs afterwards. */
void taint_step(Warp *, const Op *, uint32_t path_lanes);
/* For a store by those lanes. taint_step does this, unless the store is TRAIT_CROSS_LANE. */
void taint_check_address(Warp *, const Op *, uint32_t lanes);
/* Adds undefined bits to one lane of a result. */
void taint_add(Warp *, Operand, unsigned lane, uint64_t bits, Cause);
void taint_remove(Warp *, Operand, uint32_t lanes);
/* `use` is the likes of "branches on". Notes the finding, or gives it to the thread as its failure message.
 */
void taint_report(Warp *, const Op *, unsigned lane, Cause, const char *use);
void taint_describe(Warp *, const Op *, unsigned lane, Cause, const char *use);

/* In the running frame. Never NULL. */
static inline const Taint *taint_of(const Warp *warp, Operand operand) {
    static const Taint none;
    const FrameTaints *taints = warp->frame->taints;
    return taints && operand && !(operand & OPERAND_CONSTANT) ? &taints->rows[operand / ROW_BYTES] : &none;
}

static inline const Origin *origin_of(const Block *block, Cause cause) {
    return &block->origins.items[cause / 2 - 1];
}

#endif
