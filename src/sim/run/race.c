/* Finds races on shared memory: two threads touch the same bytes, one of them writes, not both are volatile
 * or atomic, and nothing orders them. The block's clock advances at each synchronisation, and each grain of
 * memory remembers its last write and two of its last reads. */
#include "sim/run/lanes.h"

/* From the top: 32 bits of time, 21 of pc, one for strong, and 10 of thread. 0 is long ago. */
typedef uint64_t Stamp;
enum { THREAD_MASK = 1023, STRONG_BIT = 1024, PC_SHIFT = 11, TIME_SHIFT = 32 };

struct Shadow {
    Stamp write, read, earlier_read;
};

static size_t shadow_count(const Block *block) {
    return block->shared_end / block->grid->program->shared_grain + 1;
}

Status race_create(Block *block) {
    block->shadows = calloc(shadow_count(block), sizeof *block->shadows);
    return block->shadows ? STATUS_OK : fail_no_memory();
}

/* Before the clock wraps, all that has happened is taken as ordered. */
static uint32_t advance(Block *block) {
    if (block->clock == UINT32_MAX) {
        memset(block->shadows, 0, shadow_count(block) * sizeof *block->shadows);
        memset(block->warp_clocks, 0, sizeof block->warp_clocks);
        for (Warp *warp = block->warps; warp < block->warps + block->warp_count; warp++) {
            memset(warp->lane_clocks, 0, sizeof warp->lane_clocks);
            warp->converged = warp->released = warp->acquired = 0;
        }
        block->clock = block->epoch = 1;
    }
    return ++block->clock;
}

void race_order_block(Block *block) {
    block->epoch = advance(block);
}

/* Each of `learners` comes after all of `teachers`, and after all that those came after. */
VECTORIZED static void order(Clocks clocks, uint32_t learners, uint32_t teachers, uint32_t now) {
    uint32_t known[WARP_SIZE];
    EVERY_LANE(i) {
        known[i] = now & (uint32_t)lane_select(teachers, i);
    }
    EACH_BIT(teacher, teachers) {
        EVERY_LANE(i) {
            known[i] = clocks[teacher][i] > known[i] ? clocks[teacher][i] : known[i];
        }
    }
    EACH_BIT(learner, learners) {
        memcpy(clocks[learner], known, sizeof known);
    }
}

void race_order_warps(Block *block, uint32_t waiting, uint32_t arrived) {
    order(block->warp_clocks, waiting, arrived, advance(block));
}

void race_order_lanes(Warp *warp, uint32_t lanes) {
    if (lanes == warp->live)
        warp->converged = advance(warp->block);
    else if (warp->block->shared_end > warp->block->shared_start)
        order(warp->lane_clocks, lanes, lanes, advance(warp->block));
}

void race_release(Warp *warp) {
    warp->released = advance(warp->block);
}

void race_acquire(Warp *warp) {
    warp->acquired = advance(warp->block);
}

static Stamp stamp_of(const Warp *warp, const Op *op) {
    return (Stamp)warp->block->clock << TIME_SHIFT | (Stamp)op->pc << PC_SHIFT |
           (op->flags & FLAG_STRONG ? STRONG_BIT : 0) | warp->index * WARP_SIZE;
}

/* For an `earlier` since the last barrier of the whole block. */
static bool conflicts(const Warp *warp, Stamp earlier, Stamp now) {
    uint32_t time = (uint32_t)(earlier >> TIME_SHIFT);
    unsigned other = earlier & THREAD_MASK, self = now & THREAD_MASK;
    const Warp *other_warp = &warp->block->warps[other / WARP_SIZE];
    if (other == self || earlier & now & STRONG_BIT)
        return false;
    if (other_warp == warp &&
        (warp->converged > time || warp->lane_clocks[self % WARP_SIZE][other % WARP_SIZE] > time))
        return false;
    bool through_lock = other_warp->released > time && warp->acquired > time;
    return !through_lock && warp->block->warp_clocks[warp->index][other_warp->index] <= time;
}

static _Noreturn void report(Warp *warp, const Op *op, Stamp now, const char *does, Stamp earlier,
                             const char *did, uint64_t address) {
    unsigned other = earlier & THREAD_MASK;
    fault(warp, op, now % WARP_SIZE, STATUS_FAULT,
          "race on shared memory: it %s byte %d, which %s %s at %s, with no %s between them", does,
          (int)address - SHARED_START, describe_thread(warp->block, other).text, did,
          describe_place(op_at(warp, (uint32_t)earlier >> PC_SHIFT)).text,
          other / WARP_SIZE == warp->index ? "__syncwarp() or __syncthreads()" : "__syncthreads()");
}

/* Of the earlier readers, one of another warp is the likeliest to be unordered with a later write. */
INLINE void note_read(Shadow *shadow, Stamp now, Stamp recent) {
    Stamp difference = (shadow->read ^ now) & THREAD_MASK;
    if (shadow->read >= recent && difference &&
        (difference >= WARP_SIZE || shadow->earlier_read < recent ||
         ((shadow->earlier_read ^ now) & THREAD_MASK) < WARP_SIZE))
        shadow->earlier_read = shadow->read;
    shadow->read = now;
}

void race_read(Warp *warp, const Op *op, const uint64_t *addresses, uint32_t lanes) {
    const Block *block = warp->block;
    unsigned shift = first_lane(block->grid->program->shared_grain), grains = op_access_bytes(op) >> shift;
    Stamp stamp = stamp_of(warp, op), recent = (Stamp)block->epoch << TIME_SHIFT;
    Shadow *shadows = block->shadows;
    EACH_BIT(lane, lanes) {
        Shadow *shadow = &shadows[addresses[lane] >> shift];
        for (const Shadow *end = shadow + grains; shadow < end; shadow++) {
            if (shadow->write >= recent && conflicts(warp, shadow->write, stamp | lane))
                report(warp, op, stamp | lane, "reads", shadow->write, "wrote", addresses[lane]);
            note_read(shadow, stamp | lane, recent);
        }
    }
}

INLINE void check_write(Warp *warp, const Op *op, Shadow *shadow, Stamp now, uint64_t address, bool changes) {
    Stamp recent = (Stamp)warp->block->epoch << TIME_SHIFT;
    if (shadow->write >= recent && conflicts(warp, shadow->write, now)) {
        if (changes)
            report(warp, op, now, "writes", shadow->write, "wrote", address);
        /* Threads that write the same value do no harm, and each may read it back. */
        shadow->write = 0;
        return;
    }
    if (changes && shadow->read >= recent && conflicts(warp, shadow->read, now))
        report(warp, op, now, "writes", shadow->read, "read", address);
    if (changes && shadow->earlier_read >= recent && conflicts(warp, shadow->earlier_read, now))
        report(warp, op, now, "writes", shadow->earlier_read, "read", address);
    if (changes || shadow->write)
        shadow->write = now;
}

void race_write(Warp *warp, const Op *op, const uint64_t *addresses, uint32_t lanes, uint32_t changing) {
    unsigned shift = first_lane(warp->block->grid->program->shared_grain),
             grains = op_access_bytes(op) >> shift;
    Stamp stamp = stamp_of(warp, op);
    EACH_BIT(lane, lanes) {
        Shadow *shadow = &warp->block->shadows[addresses[lane] >> shift];
        for (unsigned i = 0; i < grains; i++)
            check_write(warp, op, shadow + i, stamp | lane, addresses[lane], changing >> lane & 1);
    }
}
