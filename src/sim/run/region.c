#include "sim/run/region.h"

#include <sched.h>
#include <sys/mman.h>

/* A plane is mapped where it is large, so that a small launch pays only for the pages that it touches, and it
 * leaves the mapping to the next. A large launch would pay more for its page faults than for clearing the
 * whole, or than for huge pages. */
enum { MAPPED_FROM = 64 << 10, DENSE_MAPPED_FROM = 1 << 20, HUGE_PAGE = 2 << 20, DENSE_THREADS = 1 << 13 };
enum { SPARE_FROM = 16 << 10, DENSE_BOUNDS_STEP = 256 };
enum { WIDEST_GRANULE = 16, SPINS_BEFORE_YIELD = 2000, LOOKAHEAD = 24 };

static Line *create_plane(Region *region, Plane plane) {
    bool is_dense = !region->spares && plane < LASTING_PLANES;
    size_t bytes = region->line_count * sizeof(Line);
    if (bytes < (is_dense ? DENSE_MAPPED_FROM : region->spares ? SPARE_FROM : MAPPED_FROM))
        return calloc(region->line_count, sizeof(Line));
    Mapping *mapping = &region->mappings[plane];
    *mapping = spares_take(region->spares, round_up(bytes, is_dense ? HUGE_PAGE : MAPPED_FROM));
    if (mapping->memory && is_dense)
        madvise(mapping->memory, mapping->bytes, MADV_HUGEPAGE);
    return (Line *)mapping->memory;
}

static void destroy_plane(Region *region, Plane plane) {
    if (region->mappings[plane].memory)
        spares_leave(region->spares, region->mappings[plane], region->low * sizeof(Line),
                     region->high * sizeof(Line));
    else
        free(region->planes[plane]);
    region->planes[plane] = NULL;
    region->mappings[plane].memory = NULL;
}

/* The granule is the narrowest access that may lead to the allocation. One whose pointers are near no
 * allocation may lead to any. */
static unsigned find_granule(const Grid *grid, const Allocation *allocation, bool *is_written) {
    const Program *program = grid->program;
    unsigned granule = textures_granule(grid->textures, allocation, WIDEST_GRANULE);
    uint32_t astray = 0, nulls = 0;
    *is_written = false;
    for (unsigned i = 0; i < LENGTH(program->pointers); i++) {
        const Pointer *pointer = &program->pointers[i];
        if (!pointer->narrowest)
            continue;
        uint64_t value =
            i == UNKNOWN_POINTER ? allocation->address : pointer_value(pointer, grid->parameters);
        const Allocation *near = heap_near(grid->heap, value);
        astray |= (uint32_t)!near << i;
        nulls |= (uint32_t)!value << i;
        if (near != allocation)
            continue;
        granule = pointer->narrowest < granule ? pointer->narrowest : granule;
        *is_written |= pointer->is_written;
    }
    for (size_t pc = 0; astray & ~nulls && pc < program->ops.count; pc++) {
        const Op *op = &program->ops.items[pc];
        if (op->pointers & ~astray || !(op->pointers & ~nulls))
            continue;
        granule = op_access_bytes(op) < granule ? op_access_bytes(op) : granule;
        *is_written |= op->access != ACCESS_READ;
    }
    *is_written &= !allocation->constant;
    return granule;
}

Region *region_create(const Grid *grid, Allocation *allocation, Spares *spares, bool tells_changes) {
    Region *region = malloc(sizeof *region);
    if (!region)
        return NULL;
    bool is_written, is_dense = dim3_volume(grid->size) * dim3_volume(grid->block_size) >= DENSE_THREADS;
    *region = (Region){allocation, first_lane(find_granule(grid, allocation, &is_written)),
                       .spares = is_dense ? NULL : spares, .low = SIZE_MAX};
    region->line_count = (allocation->bytes >> region->shift >> LINE_SHIFT) + 1;
    for (Plane plane = 0; plane < PLANE_COUNT; plane++) {
        if ((is_written || plane == PLANE_READ) && !(region->planes[plane] = create_plane(region, plane))) {
            region_destroy(region);
            return NULL;
        }
    }
    if (is_written && tells_changes && !(region->changed = calloc(region->line_count, sizeof(uint32_t)))) {
        region_destroy(region);
        return NULL;
    }
    return region;
}

void region_destroy(Region *region) {
    for (Plane plane = 0; plane < PLANE_COUNT; plane++)
        destroy_plane(region, plane);
    free(region->changed);
    free(region);
}

/* PLANE_WRITE has the lines' states too, so it goes last. */
void region_drop_plane(Region *region, Plane plane) {
    region->used &= ~(1U << plane);
    if (plane != PLANE_WRITE)
        destroy_plane(region, plane);
    if (plane == PLANE_WRITE) {
        free(region->changed);
        region->changed = NULL;
    }
    if (!region->used)
        destroy_plane(region, PLANE_WRITE);
}

/* A large launch goes in steps, so that its threads seldom write to the bounds. */
void region_widen(Region *region, size_t line) {
    size_t step = region->spares ? 1 : DENSE_BOUNDS_STEP, low = line & -step, high = low + step, seen;
    high = high < region->line_count ? high : region->line_count;
    while (low < (seen = __atomic_load_n(&region->low, __ATOMIC_RELAXED)))
        __sync_bool_compare_and_swap(&region->low, seen, low);
    while (high > (seen = __atomic_load_n(&region->high, __ATOMIC_RELAXED)))
        __sync_bool_compare_and_swap(&region->high, seen, high);
}

uint8_t line_wait_for_lock(Line *line) {
    uint8_t state;
    while ((state = __atomic_exchange_n(&line->state, STATE_LOCKED, __ATOMIC_ACQUIRE)) == STATE_LOCKED)
        for (unsigned spins = 0; __atomic_load_n(&line->state, __ATOMIC_RELAXED) == STATE_LOCKED; spins++)
            if (spins > SPINS_BEFORE_YIELD)
                sched_yield();
    return state;
}

void region_settle(Region *region, const StampFormat *format, bool has_lists) {
    for (Plane plane = 0; plane < PLANE_COUNT; plane++)
        if (plane >= LASTING_PLANES || !(region->used >> plane & 1))
            region_drop_plane(region, plane);
    if (!has_lists || !region_is_writable(region))
        return;
    EACH_BIT(plane, region->used) {
        for (Line *line = &region->planes[plane][region->low]; line < &region->planes[plane][region->high];
             line++) {
            if (line + LOOKAHEAD < &region->planes[plane][region->high] && line[LOOKAHEAD].form & FORM_LISTED)
                __builtin_prefetch(line[LOOKAHEAD].list);
            if (!(line->form & FORM_LISTED))
                continue;
            unsigned granule = first_lane(line->mask);
            line_keep_run(line, lane_bit[granule],
                          (Series){line_stamp(line, granule, format->bytes) - granule, 1, 0});
        }
    }
}
