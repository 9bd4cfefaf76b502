/* The interpreter: it runs one path of a warp until that ends, splits or has to wait. */
#include "sim/run/lanes.h"

/* A loop that polls memory is taken to wait for another thread after this many turns without a write, and
 * after many more with one. The others then get to run. */
enum { SPIN_LIMIT = 1 << 16, IDLE_SPIN_WEIGHT = 1 << 9, TICK_INSTRUCTIONS = 1024 };

static bool is_spinning(Warp *warp) {
    warp->spins += warp->wrote ? 1 : IDLE_SPIN_WEIGHT;
    warp->polled = warp->wrote = false;
    return warp->spins >= SPIN_LIMIT;
}

static void count_branch(Counts *counts, const Op *op, bool divergent) {
    if (counts && !(op->flags & FLAG_PREDICATED)) {
        counts[op->pc][COUNT_branches]++;
        counts[op->pc][COUNT_divergent_branches] += divergent;
    }
}

/* The newest path runs first, which is the one that falls through. */
static void diverge(Warp *warp, Path path, const Op *op, uint32_t taken) {
    path_open_join(warp, &path, op->join, NULL);
    path_add(warp, (Path){op->target, taken, PATH_READY, path.frame, path.join});
    path_add(warp, (Path){op->pc + 1, path.lanes & ~taken, PATH_READY, path.frame, path.join});
    warp->spins = 0;
}

static void branch_by_table(Warp *warp, Path path, const Op *op) {
    const uint32_t *table = &warp->block->grid->program->tables.items[op->target];
    path_open_join(warp, &path, op->join, NULL);
    unsigned paths_before = warp->path_count;
    uint32_t pcs[WARP_SIZE] = {0};
    EACH_BIT(lane, path.lanes) {
        uint32_t index = (uint32_t)read_lane(warp, op->in[0], lane);
        if (index >= table[0])
            fault(warp, op, lane, STATUS_FAULT, "branch to entry %u of a table of %u", index, table[0]);
        pcs[lane] = table[1 + index];
    }
    for (uint32_t rest = path.lanes; rest; rest &= ~path.lanes) {
        path.pc = pcs[first_lane(rest)];
        path.lanes = 0;
        EACH_BIT(lane, rest) {
            path.lanes |= pcs[lane] == path.pc ? lane_bit[lane] : 0;
        }
        path_add(warp, path);
    }
    count_branch(warp->block->counts, op, warp->path_count > paths_before + 1);
}

/* For the instructions that end a path's run. */
static void transfer(Warp *warp, Path path, const Op *op) {
    path.pc = op->pc;
    switch (op->flow) {
    case FLOW_TABLE:
        branch_by_table(warp, path, op);
        break;
    case FLOW_CALL:
        path_call(warp, path, op);
        break;
    case FLOW_RETURN:
        path_return(warp, path);
        break;
    case FLOW_EXIT:
        path_exit(warp, path);
        break;
    default:
        path.state = op->flow == FLOW_BARRIER ? PATH_AT_BARRIER : PATH_AT_COLLECTIVE;
        path_add(warp, path);
    }
}

/* Puts a path where it runs after all the others. */
static void postpone(Warp *warp, Path path) {
    memmove(warp->paths + 1, warp->paths, warp->path_count++ * sizeof path);
    warp->paths[0] = path;
    warp->spins = 0;
}

/* `path` is not among the warp's while it runs. False where it stopped because it spins. */
VECTORIZED static bool run_path(Warp *warp, Path path) {
    const Op *ops = op_at(warp, 0), *op = &ops[path.pc];
    Counts *counts = warp->block->counts;
    uint32_t stop = path.join && path.join->frame == path.frame ? path.join->pc : NO_PC;
    uint32_t executed = 0;
    warp_enter(warp, path.frame);
    for (;;) {
        if (op->pc == stop) {
            path_arrive(warp, path);
            break;
        }
        uint32_t lanes = op->guard ? path.lanes & read_predicate(warp, op->guard) : path.lanes;
        executed++;
        if (counts) {
            counts[op->pc][COUNT_instructions]++;
            counts[op->pc][COUNT_thread_instructions] +=
                lane_count(op->flow == FLOW_NEXT ? lanes : path.lanes);
        }
        if (op->flow == FLOW_NEXT) {
            if (lanes)
                op->run(warp, op, lanes);
            op++;
        } else if (op->flow == FLOW_BRANCH) {
            count_branch(counts, op, lanes && lanes != path.lanes);
            if (lanes && lanes != path.lanes) {
                diverge(warp, path, op, lanes);
                break;
            }
            if (executed >= TICK_INSTRUCTIONS) {
                block_tick(warp, op, path.lanes, executed);
                executed = 0;
            }
            path.pc = lanes ? op->target : op->pc + 1;
            if (path.pc <= op->pc && warp->polled && is_spinning(warp)) {
                postpone(warp, path);
                block_tick(warp, op, path.lanes, executed);
                return false;
            }
            op = &ops[path.pc];
        } else if (op->flow == FLOW_COLLECTIVE && exchange_at_once(warp, op, lanes)) {
            op++;
        } else {
            transfer(warp, path, op);
            break;
        }
    }
    block_tick(warp, op, path.lanes, executed);
    return true;
}

static bool take_ready_path(Warp *warp, Path *path) {
    for (unsigned i = warp->path_count; i-- > 0;) {
        if (warp->paths[i].state == PATH_READY) {
            *path = warp->paths[i];
            for (warp->path_count--; i < warp->path_count; i++)
                warp->paths[i] = warp->paths[i + 1];
            return true;
        }
    }
    return false;
}

static void check_for_stranded_lanes(Warp *warp) {
    for (unsigned i = 0; i < warp->path_count; i++) {
        const Path *path = &warp->paths[i];
        const Op *op = op_at(warp, path->pc);
        if (path->state == PATH_AT_COLLECTIVE)
            fault(
                warp, op, first_lane(path->lanes), STATUS_FAULT,
                "not all threads in the mask of %s reach it: lanes 0x%08x do, and the others wait elsewhere",
                op->mnemonic, path->lanes);
    }
}

bool warp_run(Warp *warp) {
    while (warp->live) {
        Path path;
        if (take_ready_path(warp, &path)) {
            if (run_path(warp, path))
                continue;
            /* The lanes that a spinning path waits for may be those that wait for it. */
            if (!exchange_among_paths(warp))
                warp_abandon_join(warp);
            return false;
        }
        if (!exchange_among_paths(warp) && !warp_abandon_join(warp)) {
            check_for_stranded_lanes(warp);
            barrier_arrive(warp);
            break;
        }
    }
    return true;
}
