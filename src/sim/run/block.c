/* Runs one block: its warps take turns, always in the same order. */
#include <inttypes.h>

#include "sim/run/lanes.h"

enum { POLL_INSTRUCTIONS = 1 << 14, WATCH_AFTER = 1 << 20, UNWRITTEN_SHARED = 0xFF };

static unsigned thread_count(const Grid *grid) {
    return grid->block_size.x * grid->block_size.y * grid->block_size.z;
}

static void number_threads(Block *block) {
    Dim3 size = block->grid->block_size;
    uint32_t x = 0, y = 0, z = 0;
    for (uint32_t i = 0; i < block->warp_count; i++) {
        Warp *warp = &block->warps[i];
        warp->block = block;
        warp->index = i;
        warp->rows[OPERAND_CONSTANT] = block->grid->program->constants;
        for (unsigned lane = 0; lane < WARP_SIZE; lane++) {
            warp->thread_index[0][lane] = x;
            warp->thread_index[1][lane] = y;
            warp->thread_index[2][lane] = z;
            x = x + 1 == size.x ? 0 : x + 1;
            y += x == 0;
            z += y == size.y;
            y = y == size.y ? 0 : y;
        }
    }
}

Status block_create(const Grid *grid, Counts *counts, Block **result) {
    const Program *program = grid->program;
    Block *block = calloc(1, sizeof *block);
    if (!block)
        return fail_no_memory();
    block->grid = grid;
    block->warp_count = (thread_count(grid) + WARP_SIZE - 1) / WARP_SIZE;
    block->shared_start = program->uses_reserved_shared ? 0 : SHARED_START;
    block->shared_end = grid->dynamic_shared_bytes
                            ? program->dynamic_shared_start + grid->dynamic_shared_bytes
                            : SHARED_START + program->static_shared_bytes;
    block->warps = calloc(block->warp_count, sizeof *block->warps);
    block->shared = calloc(1, block->shared_end);
    block->sites = calloc(program->ops.count, sizeof *block->sites);
    block->counts = counts;
    block->free_frames = calloc(program->function_count, sizeof(Frame *));
    if (!block->warps || !block->shared || !block->sites || !block->free_frames ||
        race_create(block) != STATUS_OK) {
        block_destroy(block);
        return fail_no_memory();
    }
    number_threads(block);
    *result = block;
    return STATUS_OK;
}

void block_destroy(Block *block) {
    for (uint32_t i = 0; block->warps && i < block->warp_count; i++)
        free(block->warps[i].local);
    for (Frame *frame = block->frames, *next; frame; frame = next) {
        next = frame->next_made;
        free(frame);
    }

    LIST_FREE(&block->touches);
    LIST_FREE(&block->used);
    LIST_FREE(&block->log);
    text_free(&block->output);
    free(block->warps);
    free(block->shared);
    free(block->sites);

    free(block->free_frames);
    free(block->shadows);
    free(block);
}

static Frame **free_frames_of(Block *block, const Function *function) {
    return &block->free_frames[function - block->grid->program->functions];
}

Frame *block_take_frame(Block *block, const Function *function) {
    Frame **first = free_frames_of(block, function), *frame = *first;
    if (frame) {
        *first = frame->next_free;
        return frame;
    }
    frame = aligned_alloc(_Alignof(Frame), sizeof *frame + function->frame_bytes);
    if (!frame)
        block_escape(block, fail_no_memory());
    memset(frame, 0, sizeof *frame + function->frame_bytes);
    frame->function = function;
    frame->next_made = block->frames;
    return block->frames = frame;
}

void block_return_frame(Block *block, Frame *frame) {
    Frame **first = free_frames_of(block, frame->function);
    frame->next_free = *first;
    *first = frame;
}

/* Forgets how far earlier blocks went, so that only this block's accesses decide what is progress. */
static void start_watching(Block *block) {
    block->watching = true;
    for (size_t pc = 0; pc < block->grid->program->ops.count; pc++) {
        block->sites[pc].lowest = UINT64_MAX;
        block->sites[pc].highest = 0;
    }
}

void block_tick(Warp *warp, const Op *op, uint32_t lanes, uint32_t instructions) {
    Block *block = warp->block;
    warp->executed += instructions;
    block->idle += instructions;
    if (block->idle > WATCH_AFTER && !block->watching)
        start_watching(block);
    if (block->idle > block->grid->patience)
        fault(warp, op, first_lane(lanes), STATUS_TIMEOUT,
              "endless loop: for a long time no thread has ended or reached new global memory. "
              "If the loop does end, set CUDALAB_SIM_PATIENCE above %" PRIu64,
              block->grid->patience);
    if (block->until_poll > instructions) {
        block->until_poll -= instructions;
        return;
    }
    block->until_poll = POLL_INSTRUCTIONS;
    require(block, schedule_poll(block));
}

void block_start(Block *block, uint64_t index) {
    Dim3 size = block->grid->size;
    block->index = index;
    block->position[0] = (uint32_t)(index % size.x);
    block->position[1] = (uint32_t)(index / size.x % size.y);
    block->position[2] = (uint32_t)(index / size.x / size.y);
    block->live_warps = ALL_LANES >> (MAX_WARPS - block->warp_count);
    block->idle = 0;
    block->watching = false;
    memset(block->barriers, 0, sizeof block->barriers);
    memset(block->shared, 0, SHARED_START);
    memset(block->shared + SHARED_START, UNWRITTEN_SHARED, block->shared_end - SHARED_START);
    if (block->counts)
        memset(block->filter, 0, sizeof block->filter);
    race_order_block(block);
    for (uint32_t i = 0; i < block->warp_count; i++) {
        Warp *warp = &block->warps[i];
        unsigned threads = thread_count(block->grid) - i * WARP_SIZE;
        warp->live = warp->launched = threads >= WARP_SIZE ? ALL_LANES : (1U << threads) - 1;
        warp->barrier = -1;
        warp->started = false;
        warp->parting_store = NULL;
        warp->polled = warp->wrote = false;
        warp->executed = warp->spins = warp->last_store_lanes = 0;
    }
}

/* A warp takes its frame only when it starts, so that warps which meet no barrier share one. False where it
 * spins. */
static bool take_turn(Block *block, Warp *warp) {
    if (!warp->started)
        warp_start(warp, warp->live);
    bool advanced = warp_run(warp);
    if (!warp->live) {

        block->live_warps &= ~lane_bit[warp->index];
        barrier_notice_exit(block);
    }
    return advanced;
}

static void run_warps(Block *block) {
    while (block->live_warps) {
        bool any_ran = false, any_advanced = false;
        EACH_BIT(index, block->live_warps) {
            if (block->warps[index].barrier < 0) {
                any_advanced |= take_turn(block, &block->warps[index]);
                any_ran = true;
            }
        }
        if (!any_ran)
            barrier_report_deadlock(block);
        if (!any_advanced && block->grid->program->polls_global)
            return;
    }
}

Status block_run(Block *block) {
    if (setjmp(block->escape))
        return block->status;
    run_warps(block);
    return STATUS_OK;
}
