#include "sim/run/unwritten.h"

#include "sim/run/fault.h"
#include "sim/run/taint.h"
#include "sim/run/watch.h"

/* In Block.shared_marks. The last has its cause in Block.shared_causes. */
enum { MARK_WRITTEN, MARK_UNWRITTEN, MARK_TAINTED };
enum { WIDEST_ACCESS = 16 };

void unwritten_start_block(Block *block) {
    memset(block->shared_marks + SHARED_START, MARK_UNWRITTEN, block->shared_end - SHARED_START);
    block->shared_has_gaps = true;
    block->origins.count = 0;
    for (uint32_t i = 0; i < block->warp_count; i++)
        block->warps[i].local_causes.count = 0;
}

void unwritten_review_shared(Block *block) {
    const uint8_t *marks =
        block->shared_marks + SHARED_START - 1; /* a written one, to compare the next with */
    if (block->shared_has_gaps)
        block->shared_has_gaps = memcmp(marks, marks + 1, block->shared_end - SHARED_START) != 0;
}

static Cause local_cause(const Warp *warp, unsigned lane, uint64_t address) {
    uint64_t index = address * WARP_SIZE + lane;
    return index < warp->local_causes.count ? warp->local_causes.items[index] : 0;
}

static void set_local_cause(Warp *warp, unsigned lane, uint64_t address, Cause cause) {
    uint64_t index = address * WARP_SIZE + lane;
    while (cause && warp->local_causes.count <= index)
        require(warp->block, LIST_PUSH(&warp->local_causes, 0));
    if (index < warp->local_causes.count)
        warp->local_causes.items[index] = cause;
}

void unwritten_copy_local(Warp *warp, unsigned lane, uint32_t to, uint32_t from, uint32_t bytes) {
    for (uint32_t i = 0; warp->local_causes.count && i < bytes; i++)
        set_local_cause(warp, lane, to + i, local_cause(warp, lane, from + i));
}

void unwritten_check_printed(Warp *warp, const Op *op, unsigned lane, uint64_t address, unsigned bytes) {
    for (unsigned i = 0; address < MAX_LOCAL_BYTES && i < bytes; i++)
        if (local_cause(warp, lane, address + i))
            taint_report(warp, op, lane, local_cause(warp, lane, address + i), "prints");
}

/* A bit for each byte that is not defined. The bytes are aligned. */
static uint32_t gaps_at(const Warp *warp, const Request *request, unsigned lane, uint64_t address,
                        unsigned bytes) {
    if (request->space != SPACE_SHARED && request->space != SPACE_LOCAL) {
        const Allocation *allocation = request_allocation(warp, request, lane);
        return content_gaps(allocation, address - allocation->address, bytes);
    }
    uint32_t gaps = 0;
    for (unsigned i = 0; i < bytes; i++)
        gaps |=
            (uint32_t)(request->space == SPACE_SHARED ? warp->block->shared_marks[address + i] != MARK_WRITTEN
                                                      : local_cause(warp, lane, address + i) != 0)
            << i;
    return gaps;
}

INLINE uint64_t marks_of_lanes(unsigned bytes, const uint8_t *marks, const Request *request) {
    uint64_t any = 0;
    for (unsigned i = 0; i < WARP_SIZE; i++) {
        uint64_t words[2] = {0};
        memcpy(words, marks + request->addresses[i], bytes);
        any |= words[0] | words[1];
    }
    return any;
}

/* A quick test, which passes nearly every access. */
VECTORIZED static bool is_surely_written(const Warp *warp, const Request *request, unsigned bytes) {
    const Allocation *allocation = request->allocation;
    const uint8_t *marks = warp->block->shared_marks;
    if (request->space == SPACE_SHARED && request->shape != SHAPE_SCATTERED) {
        static const uint8_t written[WARP_SIZE * WIDEST_ACCESS];
        return memcmp(marks + request->addresses[0], written,
                      request->shape == SHAPE_UNIFORM ? bytes : WARP_SIZE * bytes) == 0;
    }
    if (request->space == SPACE_SHARED)
        return !(bytes == 4    ? marks_of_lanes(4, marks, request)
                 : bytes == 8  ? marks_of_lanes(8, marks, request)
                 : bytes == 16 ? marks_of_lanes(16, marks, request)
                 : bytes == 2  ? marks_of_lanes(2, marks, request)
                               : marks_of_lanes(1, marks, request));
    if (request->space == SPACE_LOCAL || !allocation)
        return false;
    if (request->shape != SHAPE_SCATTERED)
        return content_is(allocation, request->addresses[0] - allocation->address,
                          request->shape == SHAPE_CONTIGUOUS ? WARP_SIZE * bytes : bytes, true);
    uint64_t start = allocation->address, written = UINT64_MAX;
    for (unsigned i = 0; allocation->written && i < WARP_SIZE; i++)
        written &= content_near(allocation, request->addresses[i] - start);
    return written == UINT64_MAX;
}

/* The lanes whose unwritten bytes have written ones beside them, as a struct's padding has. Where that holds
 * in only one place of many, it is rather the edge of what was written. */
static uint32_t find_padding(const Warp *warp, const Request *request, uint32_t lanes) {
    uint32_t padding = 0;
    bool recurs = request->shape == SHAPE_UNIFORM;
    EACH_BIT(lane, request->space == SPACE_LOCAL ? 0 : lanes) {
        uint64_t start = request->addresses[lane] / WIDEST_ACCESS * WIDEST_ACCESS;
        if (gaps_at(warp, request, lane, start, WIDEST_ACCESS) == bit_run(0, WIDEST_ACCESS))
            continue;
        recurs |= padding && request->addresses[first_lane(padding)] - start >= WIDEST_ACCESS;
        padding |= lane_bit[lane];
    }
    return recurs ? padding : 0;
}

static Cause cause_at(Warp *warp, const Op *op, const Request *request, unsigned lane, unsigned byte,
                      bool is_padding) {
    uint64_t address = request->addresses[lane] + byte;
    if (request->space == SPACE_LOCAL)
        return local_cause(warp, lane, address);
    if (request->space == SPACE_SHARED && warp->block->shared_marks[address] == MARK_TAINTED)
        return warp->block->shared_causes[address];
    return taint_cause(warp,
                       (Origin){op, address, (uint16_t)(warp->index * WARP_SIZE + lane),
                                request->space == SPACE_SHARED ? SPACE_SHARED : SPACE_GLOBAL, is_padding});
}

static void load(Warp *warp, const Op *op, const Request *request) {
    unsigned bytes = op_access_bytes(op), element_bytes = type_bytes(op->type);
    uint32_t gaps[WARP_SIZE], lanes = 0;
    EACH_BIT(lane, request->lanes) {
        uint64_t address = request->addresses[lane];
        gaps[lane] = gaps_at(warp, request, lane, address, bytes);
        /* CUB's and Thrust's merges read past the end of their tiles, and let what they find choose among
         * indices that are all out of range. */
        EACH_BIT(byte, op->in_library && request->space == SPACE_SHARED ? gaps[lane] : 0) {
            gaps[lane] &=
                warp->block->shared_marks[address + byte] == MARK_TAINTED ? ALL_LANES : ~lane_bit[byte];
        }
        lanes |= gaps[lane] ? lane_bit[lane] : 0;
    }
    if (!lanes)
        return;
    uint32_t padding = find_padding(warp, request, lanes);
    EACH_BIT(lane, lanes) {
        for (unsigned element = 0; element < op->vector; element++) {
            uint32_t of_element = gaps[lane] >> element * element_bytes & bit_run(0, element_bytes);
            uint64_t bits = 0;
            EACH_BIT(byte, of_element) {
                bits |= 0xFFULL << 8 * byte;
            }
            if (bits)
                taint_add(warp, op->out[element], lane, type_extend(op->type, bits),
                          cause_at(warp, op, request, lane, element * element_bytes + first_lane(of_element),
                                   padding >> lane & 1));
        }
    }
}

/* A cause of 0 makes the bytes written. */
static void mark(Warp *warp, const Request *request, unsigned lane, unsigned first, unsigned bytes,
                 Cause cause) {
    Block *block = warp->block;
    uint64_t address = request->addresses[lane] + first;
    if (request->space == SPACE_LOCAL) {
        for (unsigned i = 0; i < bytes; i++)
            set_local_cause(warp, lane, address + i, cause);
    } else if (request->space == SPACE_SHARED) {
        if (cause && !block->shared_causes &&
            !(block->shared_causes = calloc(block->shared_end, sizeof(Cause))))
            block_escape(block, fail_no_memory());
        memset(block->shared_marks + address, cause ? MARK_TAINTED : MARK_WRITTEN, bytes);
        for (unsigned i = 0; cause && i < bytes; i++)
            block->shared_causes[address + i] = cause;
        block->shared_has_gaps |= cause != 0;
    } else {
        Allocation *allocation = request_allocation(warp, request, lane);
        content_set(allocation, address - allocation->address, bytes, !cause);
    }
}

static void mark_written(Warp *warp, const Request *request, uint32_t lanes, unsigned bytes) {
    if (lanes == ALL_LANES && request->shape == SHAPE_CONTIGUOUS && request->space != SPACE_LOCAL &&
        (request->space == SPACE_SHARED || request->allocation)) {
        mark(warp, request, 0, 0, WARP_SIZE * bytes, 0);
        return;
    }
    EACH_BIT(lane, lanes) {
        if (request->space == SPACE_SHARED && bytes == 4)
            memset(warp->block->shared_marks + request->addresses[lane], MARK_WRITTEN, 4);
        else
            mark(warp, request, lane, 0, bytes, 0);
    }
}

/* A whole value, and not padding, is copied to global memory. Where the allocation is tracked, that is an
 * error only if the host goes on to fetch it. Elsewhere the host may read it at any time. */
static void note_stray(Warp *warp, const Op *op, const Request *request, unsigned lane, Cause cause) {
    Allocation *allocation = request_allocation(warp, request, lane);
    bool from_global = origin_of(warp->block, cause)->space == SPACE_GLOBAL;
    if (!allocation->written) {
        if (!from_global)
            taint_report(warp, op, lane, cause, "stores");
        return;
    }
    Stray *stray = &allocation->stray;
    pthread_mutex_t *lock = &warp->block->grid->watch->lock;
    pthread_mutex_lock(lock);
    if (!stray->report || !content_gaps(allocation, stray->offset, 1) ||
        (stray->from_global && !from_global)) {
        taint_describe(warp, op, lane, cause, "stores, for the host to fetch,");
        free(stray->report);
        *stray =
            (Stray){strdup(failure_message()), request->addresses[lane] - allocation->address, from_global};
    }
    pthread_mutex_unlock(lock);
}

/* A byte with any defined bit counts as written, which lets bit fields be set one by one. Returns the cause
 * where no byte is. */
static Cause store_lane(Warp *warp, const Op *op, const Request *request, unsigned lane) {
    unsigned element_bytes = type_bytes(op->type), unwritten = 0;
    Cause cause = 0;
    for (unsigned element = 0; element < op->vector; element++) {
        const Taint *taint = taint_of(warp, op->in[1 + element]);
        uint64_t bits = taint->lanes >> lane & 1
                            ? taint->bits[lane] << (64 - 8 * element_bytes) >> (64 - 8 * element_bytes)
                            : 0;
        cause = bits ? taint->causes[lane] : cause;
        if (bits && cause & CAUSE_COMPUTED && request->space == SPACE_GLOBAL) {
            taint_report(warp, op, lane, cause, "stores");
            bits = 0;
        }
        for (unsigned byte = 0, count; byte < element_bytes; byte += count) {
            bool is_gap = (bits >> 8 * byte & 0xFF) == 0xFF;
            for (count = 1;
                 byte + count < element_bytes && ((bits >> 8 * (byte + count) & 0xFF) == 0xFF) == is_gap;)
                count++;
            mark(warp, request, lane, element * element_bytes + byte, count, is_gap ? cause : 0);
            unwritten += is_gap ? count : 0;
        }
    }
    return unwritten == op_access_bytes(op) ? cause : 0;
}

static uint32_t tainted_values(const Warp *warp, const Op *op) {
    uint32_t lanes = 0;
    for (unsigned i = 1; warp->frame->taints && i < PADDED_INPUTS; i++)
        lanes |= taint_of(warp, op->in[i])->lanes;
    return lanes;
}

static void store(Warp *warp, const Op *op, const Request *request) {
    uint32_t tainted = tainted_values(warp, op) & request->lanes;
    bool noted = request->space != SPACE_GLOBAL;
    if (!tainted && !noted && request->allocation && request->shape == SHAPE_SCATTERED) {
        content_write_each(request->allocation, request->addresses, request->lanes, op_access_bytes(op),
                           warp->block->grid->is_alone);
        return;
    }
    if (!tainted && !noted && is_surely_written(warp, request, op_access_bytes(op)))
        return;
    mark_written(warp, request, request->lanes & ~tainted, op_access_bytes(op));
    EACH_BIT(lane, tainted) {
        Cause cause = store_lane(warp, op, request, lane);
        if (cause && !noted && !origin_of(warp->block, cause)->is_padding) {
            note_stray(warp, op, request, lane, cause);
            noted = true;
        }
    }
}

/* In shared memory, the sum may yet go unused. */
static void update(Warp *warp, const Op *op, const Request *request, bool is_written) {
    unsigned bytes = op_access_bytes(op);
    uint32_t tainted = tainted_values(warp, op);
    EACH_BIT(lane, is_written ? request->lanes & tainted : request->lanes) {
        uint32_t gaps = gaps_at(warp, request, lane, request->addresses[lane], bytes);
        Cause cause =
            gaps && op->mode != MODE_EXCH ? cause_at(warp, op, request, lane, first_lane(gaps), false) : 0;
        for (unsigned i = 1; !cause && i < PADDED_INPUTS; i++)
            cause =
                taint_of(warp, op->in[i])->lanes >> lane & 1 ? taint_of(warp, op->in[i])->causes[lane] : 0;
        if (cause && request->space == SPACE_GLOBAL)
            taint_report(warp, op, lane, cause | CAUSE_COMPUTED, "atomically stores");
        mark(warp, request, lane, 0, bytes,
             cause && request->space != SPACE_GLOBAL ? cause | CAUSE_COMPUTED : 0);
    }
}

uint32_t unwritten_shared_gaps(const Warp *warp, uint32_t address) {
    const Block *block = warp->block;
    static const uint8_t written[WIDEST_ACCESS];
    if (!block->shared_has_gaps || memcmp(block->shared_marks + address, written, sizeof written) == 0)
        return 0;
    return gaps_at(warp, &(Request){.space = SPACE_SHARED}, 0, address, WIDEST_ACCESS);
}

uint32_t unwritten_shared_cause(Warp *warp, const Op *op, uint32_t address) {
    return cause_at(warp, op, &(Request){{address}, .space = SPACE_SHARED}, 0, 0, false);
}

void unwritten_check_access(Warp *warp, const Op *op, const Request *request) {
    /* A cause means nothing to another block, so what passes between blocks counts as written. */
    if (request->space == SPACE_CLUSTER) {
        EACH_BIT(lane, request->kind == ACCESS_WRITE ? request->lanes : 0) {
            memset(request->owner->shared_marks + request->addresses[lane], MARK_WRITTEN,
                   op_access_bytes(op));
        }
        return;
    }
    if (request->kind == ACCESS_WRITE) {
        store(warp, op, request);
        return;
    }
    bool is_written = is_surely_written(warp, request, op_access_bytes(op));
    if (!is_written && watch_wants_finding(warp->block))
        load(warp, op, request);
    if (request->kind == ACCESS_UPDATE)
        update(warp, op, request, is_written);
}
