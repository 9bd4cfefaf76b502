/* A warp's part of a warpgroup's product: 16 of the 64 rows. It is made when it is issued. */
#include <inttypes.h>

#include "sim/ops/asynchronous.h"
#include "sim/run/accumulators.h"
#include "sim/run/block.h"
#include "sim/run/fault.h"
#include "sim/run/flights.h"
#include "sim/run/groups.h"
#include "sim/run/latency.h"
#include "sim/run/race.h"
#include "sim/run/report.h"
#include "sim/run/taint.h"
#include "sim/run/unwritten.h"

enum { ROWS = 16, CHUNK_BYTES = 16, CORE_ROWS = 8, SIDE_A = 0, SIDE_B = 1 };

/* A or B, whose lines are A's rows or B's columns. */
typedef struct {
    uint32_t *elements;
    Cause *causes; /* of each element; stale until `has_causes` */
    unsigned lines, line_step, depth_step;
    bool has_causes;
} Factor;

typedef struct {
    uint32_t start, leading, stride, span, first_line;
} Descriptor;

static bool has_a_in_registers(const Op *op) {
    return op->in[WGMMA_A + 1];
}

static Operand descriptor_operand(const Op *op, unsigned side) {
    return op->in[side == SIDE_A ? WGMMA_A : WGMMA_B];
}

static Descriptor read_descriptor(const Warp *warp, Operand operand) {
    static const uint32_t spans[] = {16, 128, 64, 32};
    uint64_t bits = read_lane(warp, operand, 0);
    return (Descriptor){(bits & 0x3FFF) << 4, (bits >> 16 & 0x3FFF) << 4, (bits >> 32 & 0x3FFF) << 4,
                        spans[bits >> 62], bits >> 49 & 7};
}

/* No warp issues the next product until all have issued this one, so each meets those that came before it. */
static void check_descriptor(Warp *warp, const Op *op, unsigned side) {
    uint64_t values[WARP_SIZE] = {0};
    if (side == SIDE_B || !has_a_in_registers(op))
        read_lanes(warp, descriptor_operand(op, side), values);
    const Warp *group = warp - warp->index % WARPGROUP_WARPS, *witness = warp;
    warp->descriptors[side] = values[0];
    for (const Warp *other = group; other < group + WARPGROUP_WARPS; other++)
        if (other != warp && other->queues[QUEUE_PRODUCTS].issued == warp->queues[QUEUE_PRODUCTS].issued)
            witness = other;
    for (unsigned lane = 0; lane < WARP_SIZE; lane++)
        if (values[lane] != witness->descriptors[side])
            fault(warp, op, lane, STATUS_FAULT,
                  "the threads of a warpgroup disagree: its descriptor of %c is 0x%" PRIx64
                  ", and that of %s is 0x%" PRIx64 ". Give all 128 the descriptor of the whole matrix, from "
                  "which each warp takes its part. " REPORT_SWITCH,
                  'A' + side, values[lane],
                  describe_thread(warp->block->grid, witness->index * WARP_SIZE).text,
                  witness->descriptors[side]);
}

/* The chunk that holds one of the two halves of a line's depth. */
static uint32_t chunk_along_depth(Descriptor d, unsigned line, unsigned half) {
    uint32_t offset = line / CORE_ROWS * d.stride + line % CORE_ROWS * d.span +
                      half * (d.span == CHUNK_BYTES ? d.leading : CHUNK_BYTES);
    return swizzled(d.start + offset, d.span, d.first_line);
}

/* The chunk that holds eight lines at one depth. */
static uint32_t chunk_across_lines(Descriptor d, unsigned line, unsigned depth) {
    unsigned chunk = line / CORE_ROWS, in_span = d.span / CHUNK_BYTES;
    uint32_t across = in_span == 1 ? d.stride : d.leading, down = in_span == 1 ? d.leading : d.stride;
    uint32_t offset = chunk % in_span * CHUNK_BYTES + chunk / in_span * across + depth % CORE_ROWS * d.span +
                      depth / CORE_ROWS * down;
    return swizzled(d.start + offset, d.span, d.first_line);
}

INLINE void spread(unsigned size, const char *from, unsigned bytes, uint32_t *to, unsigned step) {
    for (size_t i = 0; i < bytes / size; i++) {
        uint32_t element = 0;
        memcpy(&element, from + i * size, size);
        to[i * step] = element;
    }
}

INLINE void spread_elements(unsigned size, const char *from, unsigned bytes, uint32_t *to, unsigned step) {
    size == 2   ? spread(2, from, bytes, to, step)
    : size == 4 ? spread(4, from, bytes, to, step)
                : spread(1, from, bytes, to, step);
}

/* They are cleared only once they are needed, which is seldom. */
static Cause *causes_of(Factor *factor, const Op *op) {
    const WarpgroupProduct *form = op->form;
    if (!factor->has_causes)
        memset(factor->causes, 0, sizeof(Cause) * factor->lines * form->product.k);
    factor->has_causes = true;
    return factor->causes;
}

/* For a chunk whose elements go to `first`, and then `step` apart. Those of one line share a cause. */
static void note_unwritten(Warp *warp, const Op *op, Factor *factor, uint32_t chunk, unsigned first,
                           unsigned step, bool is_one_line) {
    uint32_t gaps = unwritten_shared_gaps(warp, chunk), size = type_bytes(op->type);
    Cause *causes = gaps ? causes_of(factor, op) + first : NULL, cause = 0;
    for (unsigned byte = 0; gaps; byte += size, gaps >>= size, causes += step) {
        if (!(gaps & ((1U << size) - 1)))
            continue;
        if (!cause || !is_one_line)
            cause = unwritten_shared_cause(warp, op, chunk + byte + first_lane(gaps));
        *causes = cause;
    }
}

static void read_shared(Warp *warp, const Op *op, unsigned side, unsigned first_line, Factor *factor) {
    const WarpgroupProduct *form = op->form;
    Block *block = warp->block;
    Descriptor descriptor = read_descriptor(warp, descriptor_operand(op, side));
    unsigned size = type_bytes(form->product.a), count = 2 * factor->lines;
    bool transposes = form->transposes[side];
    uint32_t chunks[2 * MOST_PRODUCT_COLUMNS];
    for (unsigned i = 0; i < count; i++) {
        unsigned line = transposes ? i / ROWS * CORE_ROWS : i / 2,
                 depth = transposes ? i % ROWS : i % 2 * CHUNK_BYTES / size;
        uint32_t chunk = chunks[i] = transposes ? chunk_across_lines(descriptor, first_line + line, depth)
                                                : chunk_along_depth(descriptor, first_line + line, i % 2);
        if (chunk < block->shared_start || chunk + CHUNK_BYTES > block->shared_end)
            fault(warp, op, 0, STATUS_FAULT,
                  "out-of-bounds read: the descriptor of %c leads to offset %d of shared memory of %u bytes",
                  'A' + side, (int)chunk - SHARED_START, block->shared_end - SHARED_START);
        unsigned first = line * factor->line_step + depth * factor->depth_step,
                 step = transposes ? factor->line_step : factor->depth_step;
        spread_elements(size, block->shared + chunk, CHUNK_BYTES, &factor->elements[first], step);
        if (block->flights)
            note_unwritten(warp, op, factor, chunk, first, step, !transposes);
    }
    if (block->flights)
        flights_read_chunks(warp, op, chunks, count);
}

/* Of the first element that a lane has in one of A's registers. */
static unsigned position_in_a(const Factor *a, unsigned index, unsigned lane, unsigned size) {
    return (lane / 4 + index % 2 * CORE_ROWS) * a->line_step +
           (index / 2 * CHUNK_BYTES + lane % 4 * 4) / size;
}

static void read_registers(Warp *warp, const Op *op, Factor *a) {
    unsigned size = type_bytes(op->type);
    for (unsigned index = 0; index < WGMMA_B; index++) {
        const uint32_t *words = row_of(warp, op->in[WGMMA_A + index]);
        const Taint *taint = taint_of(warp, op->in[WGMMA_A + index]);
        for (unsigned lane = 0; lane < WARP_SIZE; lane += 4)
            spread_elements(size, (const char *)&words[lane], CHUNK_BYTES,
                            &a->elements[position_in_a(a, index, lane, size)], 1);
        EACH_BIT(lane, taint->lanes) {
            Cause *causes = causes_of(a, op) + position_in_a(a, index, lane, size);
            for (unsigned i = 0; i < 4 / size; i++)
                causes[i] =
                    taint->bits[lane] >> 8 * size * i & ((1ULL << 8 * size) - 1) ? taint->causes[lane] : 0;
        }
    }
}

static void negate(Factor *factor, const Product *product) {
    for (unsigned i = 0; i < factor->lines * product->k; i++)
        factor->elements[i] ^= 1U << (8 * type_bytes(product->a) - 1);
}

/* Of a lane's sums, in their order. */
INLINE unsigned row_of_sum(unsigned lane, unsigned index) {
    return lane / 4 + index / 2 % 2 * CORE_ROWS;
}

INLINE unsigned column_of_sum(unsigned lane, unsigned index) {
    return index / 4 * CORE_ROWS + lane % 4 * 2 + index % 2;
}

/* A register holds one sum, or two halves. */
static void move_sums(Warp *warp, const Op *op, const Product *product, uint32_t *sums, bool to_registers) {
    unsigned pairs = product->d == TYPE_F16;
    for (unsigned index = 0; index < op->out_count; index++) {
        uint32_t *words = row_of(warp, op->out[index]);
        for (unsigned lane = 0; lane < WARP_SIZE; lane++) {
            uint32_t *sum =
                &sums[row_of_sum(lane, index << pairs) * product->n + column_of_sum(lane, index << pairs)];
            if (to_registers)
                words[lane] = pairs ? (sum[0] & 0xFFFF) | sum[1] << 16 : sum[0];
            else if (pairs)
                sum[0] = words[lane] & 0xFFFF, sum[1] = words[lane] >> 16;
            else
                sum[0] = words[lane];
        }
    }
}

/* Adds to what is undefined in the sums already. */
static void spoil_sums(Warp *warp, const Op *op, const Product *product, Factor *a, Factor *b) {
    unsigned pairs = product->d == TYPE_F16;
    Cause causes[ROWS * MOST_PRODUCT_COLUMNS];
    memset(causes, 0, sizeof *causes * ROWS * product->n);
    product_spread(product, (Marked){a->elements, causes_of(a, op)}, (Marked){b->elements, causes_of(b, op)},
                   causes);
    for (unsigned index = 0; index < product->n / 2; index++) {
        for (unsigned lane = 0; lane < WARP_SIZE; lane++) {
            Cause cause = causes[row_of_sum(lane, index) * product->n + column_of_sum(lane, index)];
            if (cause)
                taint_add(warp, op->out[index >> pairs], lane,
                          pairs ? 0xFFFFULL << index % 2 * 16 : UINT32_MAX, cause | CAUSE_COMPUTED);
        }
    }
}

/* The warps share the reading of B. Shared memory is read a whole wavefront at a time, without conflicts. */
static void count_reads(uint64_t *counts, const Op *op, const Product *product) {
    unsigned lines = product->n + (has_a_in_registers(op) ? 0 : WARPGROUP_WARPS * ROWS);
    unsigned wavefronts = (lines + ROWS - 1) / ROWS;
    counts[COUNT_shared_requests]++;
    counts[COUNT_shared_wavefronts] += wavefronts;
    counts[COUNT_shared_wavefronts_ideal] += wavefronts;
}

void run_wgmma(Warp *warp, const Op *op, uint32_t lanes) {
    const WarpgroupProduct *form = op->form;
    const Product *product = &form->product;
    if ((warp->index / WARPGROUP_WARPS + 1) * WARPGROUP_WARPS * WARP_SIZE > block_threads(warp->block->grid))
        fault(warp, op, 0, STATUS_FAULT, "wgmma needs a whole warpgroup of 128 threads, and the block has %u",
              block_threads(warp->block->grid));
    race_order_lanes(warp, lanes);
    groups_issue(warp, QUEUE_PRODUCTS, op, 0, latency_after_product(warp, op));
    uint32_t of_a[ROWS * MOST_PRODUCT_DEPTH], of_b[MOST_PRODUCT_DEPTH * MOST_PRODUCT_COLUMNS],
        sums[ROWS * MOST_PRODUCT_COLUMNS];
    Cause a_causes[LENGTH(of_a)], b_causes[LENGTH(of_b)];
    Factor factors[] = {{of_a, a_causes, ROWS, .line_step = product->k, .depth_step = 1},
                        {of_b, b_causes, product->n, .line_step = 1, .depth_step = product->n}};
    for (unsigned side = 0; warp->block->flights && side < LENGTH(factors); side++)
        check_descriptor(warp, op, side);
    if (has_a_in_registers(op))
        read_registers(warp, op, &factors[SIDE_A]);
    else
        read_shared(warp, op, SIDE_A, warp->index % WARPGROUP_WARPS * ROWS, &factors[SIDE_A]);
    read_shared(warp, op, SIDE_B, 0, &factors[SIDE_B]);
    for (unsigned side = 0; side < LENGTH(factors); side++)
        if (form->negates[side])
            negate(&factors[side], product);
    bool adds = read_lane(warp, op->in[WGMMA_ADDS], 0);
    if (adds)
        move_sums(warp, op, product, sums, false);
    else
        memset(sums, 0, sizeof *sums * ROWS * product->n);
    product_add(product, of_a, of_b, sums);
    move_sums(warp, op, product, sums, true);
    for (unsigned index = 0; !adds && index < op->out_count; index++)
        taint_remove(warp, op->out[index], ALL_LANES);
    if (factors[SIDE_A].has_causes || factors[SIDE_B].has_causes)
        spoil_sums(warp, op, product, &factors[SIDE_A], &factors[SIDE_B]);
    if (warp->block->counts)
        count_reads(warp->block->counts[op->pc], op, product);
    warp->block->slice -= (int32_t)product->n;
    if (warp->block->flights)
        accumulators_issue(warp, op);
}

void run_wgmma_without_product(Warp *warp, const Op *op, uint32_t lanes) {
    (void)lanes;
    groups_issue(warp, QUEUE_PRODUCTS, op, 0, latency_after_product(warp, op));
    if (warp->block->counts)
        count_reads(warp->block->counts[op->pc], op, &((const WarpgroupProduct *)op->form)->product);
}
