/* Divergence, reconvergence and calls: how a warp's lanes split into paths and come together again. */
#include "sim/run/lanes.h"

enum { MAX_CALL_DEPTH = 1024 };

static void reserve_local(Warp *warp, uint32_t bytes) {
    if (bytes <= warp->local_stride)
        return;
    uint32_t stride = bytes > 2 * warp->local_stride ? bytes : 2 * warp->local_stride;
    char *grown = calloc(WARP_SIZE, stride);
    if (!grown)
        block_escape(warp->block, fail_no_memory());
    for (unsigned lane = 0; warp->local && lane < WARP_SIZE; lane++)
        memcpy(grown + (size_t)lane * stride, local_memory(warp, lane, 0), warp->local_stride);
    free(warp->local);
    warp->local = grown;
    warp->local_stride = stride;
}

static Frame *open_frame(Warp *warp, const Function *function, const Frame *caller) {
    Frame *frame = block_take_frame(warp->block, function);
    frame->depth = caller ? caller->depth + 1 : 0;
    frame->local_start = caller ? caller->local_end : 0;
    frame->local_end = frame->local_start + function->local_bytes;
    reserve_local(warp, frame->local_end);
    warp_enter(warp, frame);
    if (function->local_base)
        broadcast(warp, function->local_base, frame->local_start, ALL_LANES);
    return frame;
}

void warp_start(Warp *warp, uint32_t lanes) {
    const Function *kernel = warp->block->grid->program->kernel;
    warp->first_frame = open_frame(warp, kernel, NULL);
    path_add(warp, (Path){.pc = kernel->entry, .lanes = lanes, .frame = warp->first_frame});
}

void path_add(Warp *warp, Path path) {
    warp->paths[warp->path_count++] = path;
}

void path_open_join(Warp *warp, Path *path, uint32_t pc, Frame *callee) {
    bool already_open = path->join && path->join->pc == pc && path->join->frame == path->frame;
    if (!callee && (pc == NO_PC || already_open))
        return;
    Join *join = block_take_join(warp->block);
    *join = (Join){path->join, warp->joins, pc, path->frame, callee, .expected = path->lanes};
    warp->joins = path->join = join;
}

/* Sends on the lanes that have arrived, and closes a join that expects no others. */
static void release(Warp *warp, Join *join) {
    if (join->arrived)
        path_add(warp,
                 (Path){.pc = join->pc, .lanes = join->arrived, .frame = join->frame, .join = join->outer});
    join->expected &= ~join->arrived;
    join->arrived = 0;
    if (join->expected)
        return;
    Join **link = &warp->joins;
    while (*link != join)
        link = &(*link)->next;
    *link = join->next;
    if (join->callee)
        block_return_frame(warp->block, join->callee);
    join->next = warp->block->free_joins;
    warp->block->free_joins = join;
}

void path_arrive(Warp *warp, Path path) {
    path.join->arrived |= path.lanes;
    if (path.join->arrived == path.join->expected)
        release(warp, path.join);
}

/* The path will never reach its innermost join. */
static void leave_join(Warp *warp, Path *path) {
    Join *join = path->join;
    path->join = join->outer;
    join->expected &= ~path->lanes;
    if (join->arrived == join->expected)
        release(warp, join);
}

bool warp_abandon_join(Warp *warp) {
    for (Join *join = warp->joins; join; join = join->next) {
        if (join->arrived) {
            release(warp, join);
            return true;
        }
    }
    return false;
}

void warp_merge_paths(Warp *warp) {
    for (unsigned i = 0; i < warp->path_count; i++) {
        for (unsigned j = warp->path_count - 1; j > i; j--) {
            Path *kept = &warp->paths[i], *other = &warp->paths[j];
            if (kept->pc == other->pc && kept->state == other->state && kept->frame == other->frame &&
                kept->join == other->join) {
                kept->lanes |= other->lanes;
                *other = warp->paths[--warp->path_count];
            }
        }
    }
}

void path_exit(Warp *warp, Path path) {
    if (path.lanes & warp->last_store_lanes) {
        warp->parting_store = warp->last_store;
        warp->parting_lane = first_lane(path.lanes & warp->last_store_lanes);
    }
    warp->live &= ~path.lanes;
    warp->block->idle = 0;
    while (path.join)
        leave_join(warp, &path);
}

static void copy_slots(Warp *warp, uint32_t lanes, const Frame *to_frame, const Slot *to,
                       const Frame *from_frame, const Slot *from, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        EACH_BIT(lane, lanes) {
            memcpy(local_memory(warp, lane, to_frame->local_start + to[i].offset),
                   local_memory(warp, lane, from_frame->local_start + from[i].offset),
                   to[i].bytes < from[i].bytes ? to[i].bytes : from[i].bytes);
        }
    }
}

static void call_one(Warp *warp, Path path, const Op *op, uint64_t address) {
    const Program *program = warp->block->grid->program;
    uint64_t index = address - FUNCTION_WINDOW;
    Signature call = program->calls.items[op->target];
    const Function *function = index < program->function_count ? &program->functions[index] : NULL;
    if (!function || !function->reached || function == program->kernel ||
        function->signature.parameters != call.parameters || function->signature.results != call.results)
        fault(warp, op, first_lane(path.lanes), STATUS_FAULT,
              "call through a pointer to no function of this type");
    if (path.frame->depth >= MAX_CALL_DEPTH ||
        path.frame->local_end + function->local_bytes > MAX_LOCAL_BYTES)
        fault(warp, op, first_lane(path.lanes), STATUS_FAULT, "stack overflow, %u calls deep",
              path.frame->depth);
    Frame *callee = open_frame(warp, function, path.frame);
    if (call.parameters)
        copy_slots(warp, path.lanes, callee, &program->slots.items[function->signature.first + call.results],
                   path.frame, &program->slots.items[call.first + call.results], call.parameters);
    path_open_join(warp, &path, op->pc + 1, callee);
    path_add(warp, (Path){.pc = function->entry, .lanes = path.lanes, .frame = callee, .join = path.join});
}

void path_call(Warp *warp, Path path, const Op *op) {
    uint64_t addresses[WARP_SIZE];
    read_lanes(warp, op->in[0], addresses);
    for (uint32_t rest = path.lanes; rest; rest &= ~path.lanes) {
        uint64_t address = addresses[first_lane(rest)];
        uint32_t same = 0;
        EACH_BIT(lane, rest) {
            same |= addresses[lane] == address ? lane_bit[lane] : 0;
        }
        if (same != rest)
            path_open_join(warp, &path, op->pc + 1, NULL);
        path.lanes = same;
        call_one(warp, path, op, address);
    }
}

void path_return(Warp *warp, Path path) {
    while (!path.join->callee)
        leave_join(warp, &path);
    const Program *program = warp->block->grid->program;
    Signature call = program->calls.items[op_at(warp, path.join->pc - 1)->target];
    if (call.results)
        copy_slots(warp, path.lanes, path.join->frame, &program->slots.items[call.first], path.frame,
                   &program->slots.items[path.frame->function->signature.first], call.results);
    path_arrive(warp, path);
}
