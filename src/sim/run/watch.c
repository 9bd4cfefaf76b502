#include "sim/run/watch.h"

#include <stdio.h>

#include "sim/run/fault.h"

#define NO_FINDING UINT64_MAX

Status watch_create(const Grid *grid, Spares *spares, bool has_rivals, Watch **result) {
    StampFormat format;
    *result = NULL;
    if (!stamp_format_for(grid, &format))
        return STATUS_OK;
    Watch *watch = malloc(sizeof *watch);
    if (!watch)
        return fail_no_memory();
    *watch = (Watch){format, spares, .tells_changes = has_rivals, .lock = PTHREAD_MUTEX_INITIALIZER,
                     .finding_block = NO_FINDING};
    if (grid->program->polls_global && !(watch->releases = releases_create(dim3_volume(grid->size)))) {
        watch_destroy(watch);
        return fail_no_memory();
    }
    *result = watch;
    return STATUS_OK;
}

static void free_scratch(Watch *watch) {
    for (size_t i = 0; i < watch->chunks.count; i++)
        chunk_free(watch->chunks.items[i]);
    LIST_FREE(&watch->chunks);
    releases_destroy(watch->releases);
    watch->releases = NULL;
}

Status watch_end(Watch *watch, Status status) {
    for (size_t i = 0; i < watch->regions.count; i++)
        region_settle(watch->regions.items[i], &watch->format, watch->chunks.count > 0);
    free_scratch(watch);
    if (status == STATUS_OK && watch->finding_block != NO_FINDING)
        return fail(STATUS_FAULT, "%s", watch->finding);
    return status;
}

void watch_destroy(Watch *watch) {
    if (!watch)
        return;
    free_scratch(watch);
    for (size_t i = 0; i < watch->regions.count; i++)
        region_destroy(watch->regions.items[i]);
    LIST_FREE(&watch->regions);
    pthread_mutex_destroy(&watch->lock);
    free(watch);
}

void watch_drop_plane(Watch *watch, const Allocation *allocation, Plane plane) {
    for (size_t i = 0; i < watch->regions.count; i++)
        if (watch->regions.items[i]->allocation == allocation)
            region_drop_plane(watch->regions.items[i], plane);
}

static Region *find_or_add(Watch *watch, const Grid *grid, Allocation *allocation) {
    for (size_t i = 0; i < watch->regions.count; i++)
        if (watch->regions.items[i]->allocation == allocation)
            return watch->regions.items[i];
    Region *region = region_create(grid, allocation, watch->spares, watch->tells_changes);
    if (region && LIST_PUSH(&watch->regions, region) != STATUS_OK) {
        region_destroy(region);
        return NULL;
    }
    return region;
}

Region *watch_region(Block *block, Allocation *allocation) {
    Watch *watch = block->grid->watch;
    pthread_mutex_lock(&watch->lock);
    Region *region = find_or_add(watch, block->grid, allocation);
    pthread_mutex_unlock(&watch->lock);
    if (!region)
        block_escape(block, fail_no_memory());
    return region;
}

void watch_grow_pool(Block *block) {
    Watch *watch = block->grid->watch;
    block->pool.stamp_bytes = watch->format.bytes;
    Chunk chunk = pool_grow(&block->pool);
    pthread_mutex_lock(&watch->lock);
    bool is_kept = chunk.memory && LIST_PUSH(&watch->chunks, chunk) == STATUS_OK;
    pthread_mutex_unlock(&watch->lock);
    if (!is_kept) {
        chunk_free(chunk);
        block->pool = (StampPool){0};
        block_escape(block, fail_no_memory());
    }
}

bool watch_wants_finding(const Block *block) {
    return block->index < __atomic_load_n(&block->grid->watch->finding_block, __ATOMIC_RELAXED);
}

void watch_keep_finding(Block *block) {
    Watch *watch = block->grid->watch;
    pthread_mutex_lock(&watch->lock);
    if (watch_wants_finding(block)) {
        __atomic_store_n(&watch->finding_block, block->index, __ATOMIC_RELAXED);
        snprintf(watch->finding, sizeof watch->finding, "%s", failure_message());
    }
    pthread_mutex_unlock(&watch->lock);
}
