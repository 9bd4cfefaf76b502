#include "sim/run/touch.h"

#include "sim/run/order.h"
#include "sim/run/race.h"
#include "sim/run/report.h"
#include "sim/run/watch.h"

INLINE unsigned lane_at(const Touch *touch, unsigned granule) {
    unsigned place = granule >> touch->spread;
    return touch->is_run ? place + (unsigned)touch->shift : touch->lanes[place];
}

INLINE Stamp stamp_at(const Touch *touch, unsigned granule) {
    return touch->base + lane_at(touch, granule);
}

INLINE Series series_of_run(const Touch *touch) {
    return (Series){touch->base + (Stamp)(int64_t)touch->shift, 1, touch->spread};
}

INLINE Line *line_in(const Touch *touch, Plane plane) {
    return &touch->region->planes[plane][touch->line];
}

INLINE uint32_t overlap_with(const Touch *touch, Plane plane, uint32_t mask) {
    return touch->state >> plane & 1 ? line_in(touch, plane)->mask & mask : 0;
}

INLINE uint64_t address_of(const Touch *touch, unsigned granule) {
    return touch->region->allocation->address +
           ((touch->line * LINE_GRANULES + granule) << touch->region->shift);
}

/* How far apart two accesses are, where no barrier of the whole block lies between them. */
typedef enum { APART_NOT, APART_LANES, APART_WARPS, APART_BLOCKS } Distance;

INLINE Distance distance(const Touch *touch, Stamp earlier, Stamp now) {
    const StampFormat *format = touch->format;
    const Block *block = touch->warp->block;
    uint64_t difference = stamp_owner(format, earlier ^ now);
    uint32_t time = stamp_time(format, earlier);
    if (difference >> format->block_shift)
        return APART_BLOCKS;
    if (!difference || time < race_age(block, block->epoch) || time == format->latest_time)
        return APART_NOT;
    return difference < WARP_SIZE ? APART_LANES : APART_WARPS;
}

INLINE bool has_same_threads(const Touch *touch, const Line *line) {
    return touch->is_run && line->form == touch->spread && line->step == 1 &&
           !stamp_owner(touch->format, line->first ^ series_of_run(touch).first);
}

/* What a block has done at an address, which lets it use the address again without an order. */
typedef enum { HAS_REPEATED_STORE, HAS_POLLED } Habit;

/* A filter, which now and then says yes in error. */
static uint64_t *habit_word(const Touch *touch, unsigned granule, Habit habit, uint64_t *bit) {
    uint64_t hash = (2 * address_of(touch, granule) + habit) * 0x9E3779B97F4A7C15ULL >> 48;
    *bit = 1ULL << hash % 64;
    return &touch->warp->block->habits[hash / 64 % LENGTH(touch->warp->block->habits)];
}

static void note_habit(const Touch *touch, uint32_t granules, Habit habit) {
    EACH_BIT(granule, granules) {
        uint64_t bit, *word = habit_word(touch, granule, habit, &bit);
        *word |= bit;
    }
}

static bool has_habit(const Touch *touch, unsigned granule, Habit habit) {
    uint64_t bit, word = *habit_word(touch, granule, habit, &bit);
    return word & bit;
}

static bool conflicts(const Touch *touch, unsigned granule, Stamp earlier, Stamp now, Distance apart) {
    const StampFormat *format = touch->format;
    Warp *warp = touch->warp;
    const Op *other = op_at(warp, stamp_pc(format, earlier));
    if (race_is_meant(other, touch->op, apart == APART_LANES, apart != APART_BLOCKS))
        return false;
    if (touch->kind == ACCESS_READ && other->access == ACCESS_WRITE &&
        has_habit(touch, granule, HAS_REPEATED_STORE))
        return false;
    /* A poll comes after the updates that it sees, so the last block may reset its counter. */
    if (other->flags & FLAG_STRONG && other->access != ACCESS_READ && has_habit(touch, granule, HAS_POLLED))
        return false;
    unsigned thread = stamp_thread(format, earlier);
    uint32_t time = stamp_time(format, earlier);
    if (apart != APART_BLOCKS)
        return !race_is_ordered(warp, stamp_thread(format, now), thread, warp->block->born + time);
    if (cluster_orders(warp, stamp_block(format, earlier), thread / WARP_SIZE, time))
        return false;
    Releases *releases = warp->block->grid->watch->releases;
    return !releases ||
           !releases_order(releases, warp, (Access){other, stamp_block(format, earlier), thread}, time);
}

static void check_granules(Touch *touch, const Line *line, uint32_t overlap) {
    const StampFormat format = *touch->format;
    EACH_BIT(granule, touch->races ? 0 : overlap) {
        Stamp earlier = line_stamp(line, granule, format.bytes), now = stamp_at(touch, granule);
        if (!stamp_owner(&format, earlier ^ now))
            continue;
        Distance apart = distance(touch, earlier, now);
        if (apart && conflicts(touch, granule, earlier, now, apart)) {
            touch->races = true;
            touch->granule = granule;
            touch->earlier = earlier;
            return;
        }
    }
}

INLINE void check(Touch *touch, Plane plane, uint32_t mask) {
    uint32_t overlap = overlap_with(touch, plane, mask);
    if (overlap && !has_same_threads(touch, line_in(touch, plane)))
        check_granules(touch, line_in(touch, plane), overlap);
}

INLINE void set(Touch *touch, Plane plane, uint32_t mask, Series stamps) {
    touch->state |= (uint8_t)(1 << plane);
    line_set(line_in(touch, plane), mask, stamps, &touch->warp->block->pool);
}

INLINE void set_own(Touch *touch, Plane plane, uint32_t mask) {
    if (touch->is_run) {
        set(touch, plane, mask, series_of_run(touch));
        return;
    }
    Line *line = line_in(touch, plane);
    StampPool *pool = &touch->warp->block->pool;
    touch->state |= (uint8_t)(1 << plane);
    line_make_list(line, line->mask & ~mask, pool);
    line->mask |= mask;
    char *list = line->list;
    unsigned bytes = pool->stamp_bytes;
    EACH_BIT(granule, mask) {
        list_store(list, granule, stamp_at(touch, granule), bytes);
    }
}

/* A series that starts and ends in one block stays in it. */
static bool are_of_two_blocks(const StampFormat *format, const Line *a, const Line *b, uint32_t mask) {
    if ((a->form | b->form) & FORM_LISTED)
        return false;
    Series first = line_series(a), second = line_series(b);
    unsigned low = first_lane(mask), high = last_bit(mask);
    return !((series_at(first, low) ^ series_at(first, high)) >> format->block_shift) &&
           !((series_at(second, low) ^ series_at(second, high)) >> format->block_shift) &&
           stamp_block(format, series_at(first, low) ^ series_at(second, low));
}

/* Of the stamps that new ones are about to replace, keeps those that are further away than the ones kept so
 * far. Returns the granules that need no new one: any write races with one of two blocks. */
static uint32_t keep_furthest(Touch *touch, Plane plane, Plane spare, uint32_t overlap) {
    const Line *latest = line_in(touch, plane), *kept = line_in(touch, spare);
    const StampFormat *format = touch->format;
    const Block *block = touch->warp->block;
    bool blocks_may_be_ordered = block->grid->watch->releases || block->cluster->size > 1;
    uint32_t has_kept = overlap_with(touch, spare, overlap), moved = 0, settled = 0;
    if (has_kept == overlap && !blocks_may_be_ordered && are_of_two_blocks(format, latest, kept, overlap))
        return overlap;
    EACH_BIT(granule, overlap) {
        Stamp now = stamp_at(touch, granule), replaced = line_stamp(latest, granule, format->bytes);
        Distance least = APART_LANES;
        if (has_kept >> granule & 1) {
            Stamp earlier = line_stamp(kept, granule, format->bytes);
            if (stamp_block(format, earlier ^ replaced) && !blocks_may_be_ordered) {
                settled |= lane_bit[granule];
                continue;
            }
            least = distance(touch, earlier, now) > least ? distance(touch, earlier, now) : least;
        }
        moved |= distance(touch, replaced, now) >= least ? lane_bit[granule] : 0;
    }
    if (moved && !(latest->form & FORM_LISTED)) {
        set(touch, spare, moved, line_series(latest));
        return settled;
    }
    EACH_BIT(granule, moved) {
        set(touch, spare, lane_bit[granule], (Series){line_stamp(latest, granule, format->bytes), 0, 0});
    }
    return settled;
}

INLINE void note(Touch *touch, Plane plane, Plane spare, uint32_t mask) {
    uint32_t overlap = overlap_with(touch, plane, mask), settled = 0;
    if (overlap && !has_same_threads(touch, line_in(touch, plane)))
        settled = keep_furthest(touch, plane, spare, overlap);
    if (settled && plane == PLANE_UPDATE && !touch->warp->block->grid->program->has_block_scope)
        *crowd_slot(touch, line_in(touch, plane)) =
            (Crowd){line_in(touch, plane), crowded_granules(touch, touch->line) | settled};
    mask &= ~settled;
    if (mask)
        set_own(touch, plane, mask);
}

INLINE const char *value_at(const Touch *touch, unsigned granule) {
    unsigned within = granule & ((1U << touch->spread) - 1);
    return touch->values + (((lane_at(touch, granule) << touch->spread) + within) << touch->region->shift);
}

/* The granules that get the value which a store of this launch has put there already. That is as harmless as
 * a read, and is noted as one. Unless the thread only repeats itself, its block may then read the value back.
 */
static uint32_t find_repeats(Touch *touch) {
    uint32_t updated = overlap_with(touch, PLANE_UPDATE, touch->mask), repeats = 0, shared = 0;
    EACH_BIT(granule, overlap_with(touch, PLANE_WRITE, touch->mask) | updated) {
        uint64_t address = address_of(touch, granule);
        if (memcmp(host_pointer(address), value_at(touch, granule), (size_t)1 << touch->region->shift) != 0)
            continue;
        bool is_update = updated >> granule & 1;
        Stamp earlier =
            line_stamp(line_in(touch, is_update ? PLANE_UPDATE : PLANE_WRITE), granule, touch->format->bytes);
        if (is_update && op_at(touch->warp, stamp_pc(touch->format, earlier))->access != ACCESS_WRITE)
            continue;
        repeats |= lane_bit[granule];
        shared |= stamp_owner(touch->format, earlier ^ stamp_at(touch, granule)) ? lane_bit[granule] : 0;
    }
    note_habit(touch, shared, HAS_REPEATED_STORE);
    if (repeats)
        note(touch, PLANE_READ, PLANE_EARLIER_READ, repeats);
    return repeats;
}

/* The granules that the store gives another value. */
static uint32_t find_changes(const Touch *touch) {
    uint32_t changes = 0;
    EACH_BIT(granule, touch->mask) {
        if (memcmp(host_pointer(address_of(touch, granule)), value_at(touch, granule),
                   (size_t)1 << touch->region->shift) != 0)
            changes |= lane_bit[granule];
    }
    return changes;
}

INLINE void store(const Touch *touch) {
    unsigned shift = touch->region->shift, first = first_lane(touch->mask);
    char *line = host_pointer(address_of(touch, 0));
    unsigned count = lane_count(touch->mask);
    if (touch->is_run && count > 1 && touch->mask == bit_run(first, count)) {
        memcpy(line + (first << shift), value_at(touch, first), (size_t)count << shift);
        return;
    }
    EACH_BIT(granule, touch->mask) {
        if (shift == 2)
            memcpy(line + (granule << shift), value_at(touch, granule), 4);
        else
            memcpy(line + (granule << shift), value_at(touch, granule), (size_t)1 << shift);
    }
}

INLINE void mark_changed(Touch *touch, uint32_t granules) {
    touch->state |= note_changes(touch->region->changed, touch->line, granules);
}

INLINE void note_write(Touch *touch) {
    uint32_t mask = touch->mask;
    if (touch->values && overlap_with(touch, PLANE_WRITE, mask) | overlap_with(touch, PLANE_UPDATE, mask))
        mask &= ~find_repeats(touch);
    mark_changed(touch, !touch->values ? touch->mask : touch->region->changed ? find_changes(touch) : 0);
    if (touch->values)
        store(touch);
    if (!mask)
        return;
    check(touch, PLANE_WRITE, mask);
    bool is_strong = touch->op->flags & FLAG_STRONG;
    for (Plane plane = PLANE_READ; touch->state & ~(STATE_CHANGED | 1 << PLANE_WRITE) && plane < PLANE_COUNT;
         plane++) {
        bool of_updates = plane == PLANE_UPDATE || plane == PLANE_EARLIER_UPDATE;
        if (!overlap_with(touch, plane, mask) ||
            (is_strong && of_updates && !touch->warp->block->grid->program->has_block_scope))
            continue;
        check(touch, plane, mask);
        if (is_strong)
            continue;
        mark_changed(touch, overlap_with(touch, plane, mask));
        line_clear(line_in(touch, plane), mask, &touch->warp->block->pool);
    }
    if (is_strong)
        note(touch, PLANE_UPDATE, PLANE_EARLIER_UPDATE, mask);
    else
        set_own(touch, PLANE_WRITE, mask);
}

static _Noreturn void report(const Touch *touch) {
    const StampFormat *format = touch->format;
    Access earlier = {op_at(touch->warp, stamp_pc(format, touch->earlier)),
                      stamp_block(format, touch->earlier), stamp_thread(format, touch->earlier)};
    report_race(touch->warp, touch->op, lane_at(touch, touch->granule), earlier, SPACE_GLOBAL,
                address_of(touch, touch->granule));
}

/* Nothing ends the block while it holds the lock: a launch that searches its releases takes none. */
VECTORIZED static void touch_any(Touch *touch) {
    Block *block = touch->warp->block;
    if (block->pool.count < PLANE_COUNT)
        watch_grow_pool(block);
    region_include(touch->region, touch->line, 0);
    touch->state = line_lock(line_in(touch, PLANE_WRITE), block->grid->is_alone);
    if (touch->kind == ACCESS_READ) {
        check(touch, PLANE_WRITE, touch->mask);
        check(touch, PLANE_UPDATE, touch->mask);
        check(touch, PLANE_EARLIER_UPDATE, touch->mask);
        note(touch, PLANE_READ, PLANE_EARLIER_READ, touch->mask);
    } else {
        note_write(touch);
    }
    if (touch->op->traits & TRAIT_POLLS && touch->op->purpose == PURPOSE_SIGNAL)
        note_habit(touch, touch->mask, HAS_POLLED);
    line_unlock(line_in(touch, PLANE_WRITE), touch->state);
    region_include(touch->region, touch->line, touch->state & ~STATE_CHANGED);
    if (touch->races)
        report(touch);
}

void touch_line(Touch *touch) {
    touch_any(touch);
}
