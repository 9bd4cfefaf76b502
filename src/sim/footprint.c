#include "sim/footprint.h"

enum { WIDEST_SHIFT = 4, LINES_TO_SEARCH = 4096 };

static unsigned shift_of(const Footprint *footprint) {
    return footprint->region ? footprint->region->shift : WIDEST_SHIFT;
}

Footprint footprint_of_plane(const Region *region, Plane plane) {
    unsigned shift = region->shift + LINE_SHIFT;
    bool is_empty = !(region->used >> plane & 1);
    return (Footprint){region->allocation,
                       region,
                       plane,
                       is_empty ? 0 : region->low << shift,
                       is_empty ? 0 : region->high << shift,
                       true};
}

typedef enum { TOUCHED, CHANGED, KNOWN } Selection;

static uint32_t bits_of_range(const Footprint *range, uint64_t window, unsigned shift) {
    uint64_t first = range->start >> shift, end = ((range->end - 1) >> shift) + 1,
             base = window * LINE_GRANULES;
    if (end <= base || first >= base + LINE_GRANULES)
        return 0;
    first = first > base ? first - base : 0;
    return bit_run((unsigned)first,
                   (unsigned)((end - base < LINE_GRANULES ? end - base : LINE_GRANULES) - first));
}

/* A bit for each of 32 units of 2^shift bytes, which are no larger than the footprint's granules. */
static uint32_t bits_of(const Footprint *footprint, uint64_t window, unsigned shift, Selection selection) {
    const Region *region = footprint->region;
    if (!region)
        return selection != CHANGED || footprint->changes ? bits_of_range(footprint, window, shift) : 0;
    unsigned finer = region->shift - shift;
    size_t line = window >> finer;
    uint32_t mask = region_mask(region, footprint->plane, line), bits = 0;
    if (mask && selection == KNOWN)
        mask = line_known(&region->planes[footprint->plane][line]);
    /* The write stands for the reading back of its value, and for the stores that repeat it. */
    if (mask && footprint->plane == PLANE_READ)
        mask &= ~region_mask(region, PLANE_WRITE, line);
    if (mask && selection == CHANGED)
        mask &= region_changes(region, line);
    if (!finer || !mask || mask == UINT32_MAX)
        return mask;
    for (unsigned i = 0; i < LINE_GRANULES; i++)
        bits |= mask >> ((window * LINE_GRANULES + i) >> finer) % LINE_GRANULES & 1 ? lane_bit[i] : 0;
    return bits;
}

static uint64_t larger(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

static uint64_t smaller(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

bool footprints_meet(const Footprint *earlier, const Footprint *later, bool only_changes, uint64_t *offset) {
    uint64_t start = larger(earlier->start, later->start), end = smaller(earlier->end, later->end);
    if (earlier->allocation != later->allocation || start >= end)
        return false;
    unsigned shift = (unsigned)smaller(shift_of(earlier), shift_of(later)), found = 0;
    for (uint64_t window = start >> shift >> LINE_SHIFT;
         window <= (end - 1) >> shift >> LINE_SHIFT && found < LINES_TO_SEARCH; window++) {
        uint32_t both = bits_of(earlier, window, shift, TOUCHED);
        if (!both || !(both &= bits_of(later, window, shift, only_changes ? CHANGED : TOUCHED)))
            continue;
        uint32_t known = both & bits_of(earlier, window, shift, KNOWN) & bits_of(later, window, shift, KNOWN);
        if (known || !found++)
            *offset = larger((window * LINE_GRANULES + first_lane(known ? known : both)) << shift, start);
        if (known)
            return true;
    }
    return found > 0;
}

bool footprint_covers(const Footprint *footprint, const Footprint *other) {
    if (footprint->allocation != other->allocation || (!footprint->region && !other->region))
        return footprint->allocation == other->allocation && footprint->start <= other->start &&
               footprint->end >= other->end;
    if (footprint->start >= footprint->end)
        return false;
    if (footprint->region == other->region && footprint->plane == other->plane) /* of one echo */
        return true;
    unsigned shift = (unsigned)smaller(shift_of(footprint), shift_of(other));
    for (uint64_t window = other->start >> shift >> LINE_SHIFT; window << LINE_SHIFT << shift < other->end;
         window++) {
        uint32_t bits = bits_of(other, window, shift, TOUCHED);
        if (bits && bits & ~bits_of(footprint, window, shift, TOUCHED))
            return false;
    }
    return true;
}

bool footprint_stamp(const Footprint *footprint, uint64_t offset, Stamp *stamp) {
    uint64_t granule = offset >> footprint->region->shift;
    const Line *line = &footprint->region->planes[footprint->plane][granule >> LINE_SHIFT];
    uint32_t known = line_known(line);
    bool is_known = known >> granule % LINE_GRANULES & 1;
    *stamp = series_at(line_series(line), is_known ? granule % LINE_GRANULES : first_lane(known));
    return is_known;
}

size_t footprint_bytes(const Footprint *footprint) {
    return footprint->region
               ? ((footprint->end - footprint->start) >> footprint->region->shift >> LINE_SHIFT) *
                     sizeof(Line)
               : 0;
}
