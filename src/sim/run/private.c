#include "sim/run/private.h"

#include "sim/run/watch.h"

/* What holds for a whole request. The compiler knows the sizes in the usual cases. */
typedef struct {
    Line *writes, *reads;
    StampPool *pool;
    char *memory;
    const char *values;
    Stamp base, owner_bits;
    unsigned stamp_bytes, shift, spread;
    /* The lanes' places are in a table, or else `stride` granules apart, from `start` on. */
    bool is_strided;
    const Places *places;
    uint64_t start;
    size_t stride;
    uint32_t *changed;
    bool stores, is_alone;
} Pass;

/* Consecutive lanes that are in one line, at different addresses. */
typedef struct {
    size_t first, count;
    size_t line, granule; /* of the first */
    uint32_t mask;
} Group;

/* NOLINTNEXTLINE(bugprone-macro-parentheses): declares `lane` */
#define EACH_LANE(lane, group) for (size_t lane = (group).first; lane < (group).first + (group).count; lane++)

INLINE size_t granule_at(Pass pass, Group group, size_t lane) {
    return pass.is_strided ? group.granule + (lane - group.first) * pass.stride : pass.places->granules[lane];
}

INLINE uint32_t mask_of(Pass pass, Group group, size_t lane) {
    return bit_run(0, 1U << pass.spread) << granule_at(pass, group, lane);
}

/* Whether the lanes find no stamps but their own. */
INLINE bool are_own(Pass pass, const Line *line, Group group) {
    Stamp differences = 0;
    if (line->form & FORM_LISTED && !(group.mask & ~line->mask) && !pass.spread) {
        EACH_LANE(lane, group) {
            differences |=
                list_load(line->list, granule_at(pass, group, lane), pass.stamp_bytes) ^ (pass.base + lane);
        }
        return !(differences & pass.owner_bits);
    }
    EACH_LANE(lane, group) {
        EACH_BIT(granule, line->mask & mask_of(pass, group, lane)) {
            differences |= line_stamp(line, granule, pass.stamp_bytes) ^ (pass.base + lane);
        }
    }
    return !(differences & pass.owner_bits);
}

/* Those of `among` that have the value which the lanes store. */
INLINE uint32_t find_equals(Pass pass, const char *memory, Group group, uint32_t among) {
    uint32_t equals = 0;
    EACH_LANE(lane, group) {
        const char *value = pass.values + (lane << pass.spread << pass.shift);
        EACH_BIT(granule, among & mask_of(pass, group, lane)) {
            if (memcmp(memory + (granule << pass.shift),
                       value + ((granule - granule_at(pass, group, lane)) << pass.shift),
                       (size_t)1 << pass.shift) == 0)
                equals |= 1U << granule;
        }
    }
    return equals;
}

INLINE bool is_run(Pass pass, Group group) {
    size_t i = 1;
    while (i < group.count && granule_at(pass, group, group.first + i) == group.granule + (i << pass.spread))
        i++;
    return i == group.count;
}

INLINE void stamp(Pass pass, Line *line, Group group) {
    if (!(line->form & FORM_LISTED) && is_run(pass, group)) {
        Stamp first = pass.base + group.first - (group.granule >> pass.spread);
        line_set(line, group.mask, (Series){first, 1, pass.spread}, pass.pool);
        return;
    }
    line_make_list(line, line->mask & ~group.mask, pass.pool);
    char *list = line->list;
    line->mask |= group.mask;
    EACH_LANE(lane, group) {
        for (unsigned i = 0; i < 1U << pass.spread; i++)
            list_store(list, granule_at(pass, group, lane) + i, pass.base + lane, pass.stamp_bytes);
    }
}

INLINE void store(Pass pass, char *memory, Group group) {
    size_t bytes = (size_t)1 << pass.spread << pass.shift;
    EACH_LANE(lane, group) {
        memcpy(memory + (granule_at(pass, group, lane) << pass.shift), pass.values + lane * bytes, bytes);
    }
}

/* It lets go of the line's lock. False where it has done nothing else. */
INLINE bool touch_locked(Pass pass, Group group, unsigned state) {
    Line *writes = &pass.writes[group.line], *reads = &pass.reads[group.line];
    char *memory = pass.memory + (group.line << LINE_SHIFT << pass.shift);
    uint32_t written = writes->mask & group.mask,
             read = state & 1 << PLANE_READ ? reads->mask & group.mask : 0;
    if (state & ~(unsigned)(STATE_CHANGED | 1 << PLANE_WRITE | 1 << PLANE_READ) ||
        (read && !are_own(pass, reads, group)) ||
        (written &&
         (!are_own(pass, writes, group) || (pass.stores && find_equals(pass, memory, group, written))))) {
        line_unlock(writes, (uint8_t)state);
        return false;
    }
    if (pass.stores && read)
        line_clear(reads, group.mask, pass.pool);
    stamp(pass, pass.stores ? writes : reads, group);
    if (pass.stores) {
        uint32_t changes =
            pass.changed ? group.mask & ~find_equals(pass, memory, group, group.mask & ~read) : read;
        state |= note_changes(pass.changed, group.line, changes);
        store(pass, memory, group);
    }
    line_unlock(writes, (uint8_t)(state | 1U << (pass.stores ? PLANE_WRITE : PLANE_READ)));
    return true;
}

INLINE bool touch_group(Pass pass, Group group) {
    return touch_locked(pass, group, line_lock(&pass.writes[group.line], pass.is_alone));
}

INLINE Group group_at(Pass pass, size_t first, size_t count) {
    Group group = {first, count, pass.places->lines[first], pass.places->granules[first], 0};
    EACH_LANE(lane, group) {
        group.mask |= mask_of(pass, group, lane);
    }
    return group;
}

/* For lanes that mostly have a line each. Taking a lock waits until all earlier stores have reached the
 * cache, so all the locks come first. It waits for none, and leaves the lanes whose lock is taken. */
INLINE uint32_t touch_apart(Pass pass, uint32_t lanes) {
    uint8_t states[WARP_SIZE];
    const Line *own = pass.stores ? pass.writes : pass.reads;
    for (size_t lane = 0; lane < WARP_SIZE; lane++) {
        prefetch_to_write(&pass.writes[pass.places->lines[lane]]);
        if (!pass.stores)
            prefetch_to_write(&own[pass.places->lines[lane]]);
    }
    for (size_t lane = 0; lane < WARP_SIZE; lane++) {
        size_t line = pass.places->lines[lane], granule = pass.places->granules[lane];
        states[lane] = lanes >> lane & 1 ? line_try_lock(&pass.writes[line], pass.is_alone) : STATE_LOCKED;
        if (states[lane] == STATE_LOCKED)
            continue;
        const char *data = pass.memory + ((line << LINE_SHIFT | granule) << pass.shift);
        if (pass.stores)
            prefetch_to_write(data);
        else
            __builtin_prefetch(data);
        if (own[line].form & FORM_LISTED)
            prefetch_to_write(own[line].list + granule * pass.stamp_bytes);
    }
    for (size_t lane = 0; lane < WARP_SIZE; lane++)
        if (states[lane] != STATE_LOCKED && touch_locked(pass, group_at(pass, lane, 1), states[lane]))
            lanes ^= 1U << lane;
    return lanes;
}

INLINE uint32_t touch_placed(Pass pass, uint32_t lanes) {
    if (lane_count(pass.places->starts & lanes) > WARP_SIZE * 3 / 4)
        lanes = touch_apart(pass, lanes);
    for (uint64_t ends = pass.places->starts | ~(uint64_t)lanes; lanes;) {
        unsigned first = first_lane(lanes), count = 1 + (unsigned)__builtin_ctzll(ends >> first >> 1);
        Group group = group_at(pass, first, count);
        if (lane_count(group.mask) != count << pass.spread || !touch_group(pass, group))
            break;
        lanes &= ~bit_run(first, count);
    }
    return lanes;
}

INLINE uint32_t touch_strided(Pass pass) {
    uint64_t pattern = bit_run(0, 1U << pass.spread);
    for (size_t period = pass.stride; period < LINE_GRANULES; period *= 2)
        pattern |= pattern << period;
    for (size_t lane = 0; lane < WARP_SIZE;) {
        uint64_t granule = pass.start + lane * pass.stride;
        Group group = {lane, .line = granule >> LINE_SHIFT, .granule = granule % LINE_GRANULES};
        size_t left = (WARP_SIZE - lane) * pass.stride;
        group.mask = (uint32_t)((left < LINE_GRANULES ? pattern & bit_run(0, (unsigned)left) : pattern)
                                << group.granule);
        group.count = lane_count(group.mask) >> pass.spread;
        if (!touch_group(pass, group))
            return ALL_LANES << lane;
        lane += group.count;
    }
    return 0;
}

INLINE uint32_t touch_lanes(Pass pass, uint32_t lanes) {
    return pass.is_strided ? touch_strided(pass) : touch_placed(pass, lanes);
}

INLINE uint32_t touch_words(Pass pass, uint32_t lanes, bool stores, unsigned stamp_bytes) {
    pass.stores = stores;
    pass.stamp_bytes = stamp_bytes;
    pass.shift = 2;
    pass.spread = 0;
    return touch_lanes(pass, lanes);
}

/* All lanes are between those two lines. `pass` has their places. */
INLINE uint32_t touch_request(const Touch *touch, Pass pass, uint32_t lanes, size_t lowest, size_t highest) {
    Block *block = touch->warp->block;
    Region *region = touch->region;
    pass.writes = region->planes[PLANE_WRITE];
    pass.reads = region->planes[PLANE_READ];
    pass.pool = &block->pool;
    pass.memory = host_pointer(region->allocation->address);
    pass.values = touch->values;
    pass.base = touch->base;
    pass.owner_bits = stamp_owner(touch->format, UINT64_MAX);
    pass.stamp_bytes = touch->format->bytes;
    pass.shift = region->shift;
    pass.spread = touch->spread;
    pass.stores = touch->kind == ACCESS_WRITE;
    pass.is_alone = block->grid->is_alone;
    pass.changed = region->changed;
    if (block->pool.count < WARP_SIZE)
        watch_grow_pool(block);
    region_include(region, lowest, 1U << (pass.stores ? PLANE_WRITE : PLANE_READ));
    region_include(region, highest, 0);
    if (pass.shift != 2 || pass.spread || pass.stamp_bytes == sizeof(Stamp))
        return touch_lanes(pass, lanes);
    if (pass.stamp_bytes == 4)
        return pass.stores ? touch_words(pass, lanes, true, 4) : touch_words(pass, lanes, false, 4);
    return pass.stores ? touch_words(pass, lanes, true, 6) : touch_words(pass, lanes, false, 6);
}

VECTORIZED static uint32_t touch_places(const Touch *touch, const Places *places, uint32_t lanes) {
    uint32_t lowest = UINT32_MAX, highest = 0;
    EVERY_LANE(i) {
        lowest = places->lines[i] < lowest ? places->lines[i] : lowest;
        highest = places->lines[i] > highest ? places->lines[i] : highest;
    }
    return touch_request(touch, (Pass){.places = places}, lanes, lowest, highest);
}

VECTORIZED static uint32_t touch_fields(const Touch *touch, uint64_t start, size_t stride) {
    return touch_request(touch, (Pass){.is_strided = true, .start = start, .stride = stride}, ALL_LANES,
                         start >> LINE_SHIFT, (start + (WARP_SIZE - 1) * stride) >> LINE_SHIFT);
}

uint32_t private_touch(const Touch *touch, const Places *places, uint32_t lanes) {
    return touch_places(touch, places, lanes);
}

uint32_t private_touch_fields(const Touch *touch, uint64_t granule, size_t stride) {
    return touch_fields(touch, granule, stride);
}
