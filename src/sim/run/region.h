/* What one launch has done to one allocation. While it runs, this finds races among its threads. Afterwards
 * it is the launch's footprint, which finds races with other streams. */
#ifndef CUDALAB_SIM_RUN_REGION_H
#define CUDALAB_SIM_RUN_REGION_H

#include "sim/run/spares.h"
#include "sim/run/stamps.h"

/* A plain write replaces all that came before it. Reads, and updates (atomics and volatile stores), do not
 * race among themselves, so of each there is the latest, and an earlier one that is as far from it as can be.
 * Only the first three planes outlast the launch. */
typedef enum {
    PLANE_WRITE,
    PLANE_READ,
    PLANE_UPDATE,
    PLANE_EARLIER_READ,
    PLANE_EARLIER_UPDATE,
    PLANE_COUNT
} Plane;
#define LASTING_PLANES PLANE_EARLIER_READ

/* In Line.state of PLANE_WRITE. Its low bits say which planes the line has been used in. A line has changed
 * where a store came after a read, or where the watch tells changes and a store made one. */
enum { STATE_CHANGED = 64, STATE_LOCKED = 128 };

struct Region {
    Allocation *allocation;
    unsigned shift; /* of a granule's bytes */
    /* Where the launch cannot write, nothing races within it. Then there is only PLANE_READ, whose lines
     * keep the stamps of their first access. */
    Line *planes[PLANE_COUNT];
    Mapping mappings[PLANE_COUNT]; /* of those that are not from calloc */
    Spares *spares;                /* NULL for a large launch */
    unsigned used;                 /* a bit for each plane that holds something */
    uint32_t *changed; /* where the watch tells changes: which granules of each line have changed */
    size_t line_count, low, high; /* no line outside the last two has been touched */
};

/* NULL without memory. */
Region *region_create(const Grid *, Allocation *, Spares *, bool tells_changes);
void region_destroy(Region *);
void region_drop_plane(Region *, Plane); /* once it has settled */
void region_widen(Region *, size_t line);
/* Ends the launch's use of it. Lines that had a list keep one stamp of it. */
void region_settle(Region *, const StampFormat *, bool has_lists);

static inline bool region_is_writable(const Region *region) {
    return region->planes[PLANE_WRITE] != NULL;
}

/* The threads of a launch may call this at the same time. */
INLINE void region_include(Region *region, size_t line, unsigned planes) {
    if (planes & ~__atomic_load_n(&region->used, __ATOMIC_RELAXED))
        __atomic_fetch_or(&region->used, planes, __ATOMIC_RELAXED);
    if (line < __atomic_load_n(&region->low, __ATOMIC_RELAXED) ||
        line >= __atomic_load_n(&region->high, __ATOMIC_RELAXED))
        region_widen(region, line);
}

uint8_t line_wait_for_lock(Line *);

/* These take a line of PLANE_WRITE, whose lock covers that line in all planes. The first two give its state,
 * which is STATE_LOCKED where the first fails. */
INLINE uint8_t line_try_lock(Line *line, bool is_alone) {
    if (!is_alone)
        return __atomic_exchange_n(&line->state, STATE_LOCKED, __ATOMIC_ACQUIRE);
    uint8_t state = line->state;
    line->state = STATE_LOCKED;
    return state;
}

INLINE uint8_t line_lock(Line *line, bool is_alone) {
    uint8_t state = line_try_lock(line, is_alone);
    return state == STATE_LOCKED ? line_wait_for_lock(line) : state;
}

INLINE void line_unlock(Line *line, uint8_t state) {
    __atomic_store_n(&line->state, state, __ATOMIC_RELEASE);
}

/* Under the line's lock. Returns what to add to its state. */
INLINE uint8_t note_changes(uint32_t *changed, size_t line, uint32_t granules) {
    if (changed && granules)
        changed[line] |= granules;
    return granules ? STATE_CHANGED : 0;
}

static inline uint32_t region_changes(const Region *region, size_t line) {
    if (!(region->planes[PLANE_WRITE][line].state & STATE_CHANGED))
        return 0;
    return region->changed ? region->changed[line] : UINT32_MAX;
}

static inline uint32_t region_mask(const Region *region, Plane plane, size_t line) {
    return region->used >> plane & 1 && line >= region->low && line < region->high
               ? region->planes[plane][line].mask
               : 0;
}

#endif
