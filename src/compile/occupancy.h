#ifndef CUDALAB_COMPILE_OCCUPANCY_H
#define CUDALAB_COMPILE_OCCUPANCY_H

#include "device.h"

/* What one block of a launch takes from an SM. */
typedef struct {
    int threads, registers, barriers;
    size_t static_shared, dynamic_shared;
    int carveout; /* percent, or -1 */
} BlockNeeds;

typedef struct {
    int blocks;          /* resident on one SM; 0 where the block does not fit */
    const char *limiter; /* "warps", "registers", "shared", "blocks" or "barriers" */
} Occupancy;

Status compute_occupancy(const DeviceInfo *, BlockNeeds, Occupancy *);

#endif
