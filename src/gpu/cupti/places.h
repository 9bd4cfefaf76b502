/* Finds the code and the source line behind an instruction that CUPTI names. */
#ifndef CUDALAB_GPU_CUPTI_PLACES_H
#define CUDALAB_GPU_CUPTI_PLACES_H

#include "base/list.h"
#include "base/names.h"
#include "gpu/gpu.h"

typedef struct {
    uint32_t checksum;
    const Module *module;
} KnownModule;

/* It keeps pointers to modules, so none may be unloaded while it is in use. */
typedef struct {
    Gpu *gpu;
    Names *names;
    LIST(KnownModule) known;
} Places;

/* Fills in where `line` is. That stays unknown where the module is not ours, or has no line information. */
Status places_locate(Places *, uint32_t checksum, const char *function, uint64_t offset, LineCounts *line);

#endif
