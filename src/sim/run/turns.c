/* Runs a launch whose blocks can see each other's progress, through volatile loads or the results of atomics.
 * One thread runs them in order, so that results and counts repeat. A block that waits is set aside while
 * later ones run, for as long as a GPU would have room for them all. */
#include "sim/run/machine.h"

typedef struct {
    const Grid *grid;
    Counts *counts;
    LIST(Block *) blocks; /* those that wait, oldest first, and then the spare ones */
    size_t waiting;
    uint64_t idle; /* the blocks share their patience, as none can end while all wait */
} Turns;

static size_t most_resident(const Grid *grid) {
    const DeviceInfo *info = grid->info;
    uint64_t threads =
        round_up((uint64_t)grid->block_size.x * grid->block_size.y * grid->block_size.z, WARP_SIZE);
    uint64_t each = (uint64_t)info->max_threads_per_sm / threads;
    return (size_t)info->sm_count *
           (each < (uint64_t)info->max_blocks_per_sm ? each : (uint64_t)info->max_blocks_per_sm);
}

/* A block that failed still shows what it printed. */
static Status give_turn(Turns *turns, Block *block) {
    Status status = block_run(block), handed = schedule_hand_in(block);
    turns->idle = block->idle;
    return status != STATUS_OK ? status : handed;
}

static Status start_block(Turns *turns, uint64_t index, bool *waits) {
    if (turns->waiting == turns->blocks.count) {
        Block *made;
        TRY(block_create(turns->grid, turns->counts, &made));
        if (LIST_PUSH(&turns->blocks, made) != STATUS_OK) {
            block_destroy(made);
            return STATUS_NO_MEMORY;
        }
    }
    Block *block = turns->blocks.items[turns->waiting];
    block_start(block, index);
    TRY(give_turn(turns, block));
    *waits = block->live_warps != 0;
    turns->waiting += *waits;
    return STATUS_OK;
}

static Status resume_blocks(Turns *turns) {
    size_t kept = 0;
    for (size_t i = 0; i < turns->waiting; i++) {
        Block *block = turns->blocks.items[i];
        block->idle = turns->idle;
        TRY(give_turn(turns, block));
        if (block->live_warps) {
            turns->blocks.items[i] = turns->blocks.items[kept];
            turns->blocks.items[kept++] = block;
        }
    }
    turns->waiting = kept;
    return STATUS_OK;
}

static Status take_turns(Turns *turns, uint64_t block_count) {
    size_t room = most_resident(turns->grid);
    for (uint64_t next = 0; next < block_count || turns->waiting;) {
        for (bool waits = true; waits && next < block_count && turns->waiting < room; next++)
            TRY(start_block(turns, next, &waits));
        TRY(resume_blocks(turns));
    }
    return STATUS_OK;
}

Status run_in_turns(const Grid *grid, Counts *counts, uint64_t block_count) {
    Turns turns = {.grid = grid, .counts = counts};
    Status status = take_turns(&turns, block_count);
    for (size_t i = 0; i < turns.blocks.count; i++)
        block_destroy(turns.blocks.items[i]);
    LIST_FREE(&turns.blocks);
    return status;
}
