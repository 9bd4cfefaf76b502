#include "sim/ops/matrix.h"

#include "sim/ops/ops.h"
#include "sim/run/fault.h"
#include "sim/run/race.h"
#include "sim/run/request.h"
#include "sim/run/taint.h"

typedef union {
    uint32_t words[MOST_FRAGMENT_ELEMENTS];
    uint64_t bits[MOST_FRAGMENT_ELEMENTS / 2];
    double doubles[MOST_FRAGMENT_ELEMENTS / 2];
} Matrix;

static void spread_undefined(Warp *warp, const Op *op, const Matrix *of_a, const Matrix *of_b) {
    const MatrixProduct *form = op->form;
    const Operand *b_in = op->in + form->a.registers, *c_in = b_in + form->b.registers;
    Cause a[MOST_FRAGMENT_ELEMENTS], b[MOST_FRAGMENT_ELEMENTS], sums[MOST_FRAGMENT_ELEMENTS];
    bool any = fragment_read_causes(warp, &form->a, op->in, a);
    any |= fragment_read_causes(warp, &form->b, b_in, b);
    any |= fragment_read_causes(warp, &form->c, c_in, sums);
    if (any)
        product_spread(&form->product, (Marked){of_a->words, a}, (Marked){of_b->words, b}, sums);
    fragment_write_causes(warp, &form->d, op->out, any ? sums : NULL);
}

/* A chain of FMAs, in the order of k. Every such shape has eight columns. */
VECTORIZED static void add_doubles(const Product *product, const Matrix *restrict a, const Matrix *restrict b,
                                   Matrix *restrict sums) {
    for (size_t k = 0; k < product->k; k++) {
        for (size_t row = 0; row < product->m; row++) {
            double factor = a->doubles[row * product->k + k];
            for (size_t i = 0; i < 8; i++)
                sums->doubles[row * 8 + i] = fma(factor, b->doubles[k * 8 + i], sums->doubles[row * 8 + i]);
        }
    }
}

static void convert_sums(const Product *product, Matrix *sums, Type from, Type to) {
    for (unsigned i = 0; from != to && i < product->m * product->n; i++)
        sums->words[i] = (uint32_t)float_bits(to, float_value(from, sums->words[i], false), ROUND_NEAREST);
}

void run_matrix_product(Warp *warp, const Op *op, uint32_t lanes) {
    const MatrixProduct *form = op->form;
    const Product *product = &form->product;
    _Alignas(32) Matrix a, b, sums;
    fragment_read(warp, &form->a, op->in, &a);
    fragment_read(warp, &form->b, op->in + form->a.registers, &b);
    fragment_read(warp, &form->c, op->in + form->a.registers + form->b.registers, &sums);
    if (product->a != TYPE_F64) {
        convert_sums(product, &sums, form->c.type, product->c);
        product_add(product, a.words, b.words, sums.words);
        convert_sums(product, &sums, product->d, form->d.type);
    } else if (is_directed(op)) {
        set_host_rounding(op->rounding);
        add_doubles(product, &a, &b, &sums);
        set_host_rounding(ROUND_NEAREST);
    } else {
        add_doubles(product, &a, &b, &sums);
    }
    fragment_write(warp, &form->d, op->out, &sums);
    if (warp->frame->taints)
        spread_undefined(warp, op, &a, &b);
    race_order_lanes(warp, lanes);
    warp->block->idle += SCALAR_COST;
}

static void check_rows(Warp *warp, const Op *op, uint32_t lanes) {
    int name_length = (int)strcspn(op->mnemonic, ".");
    EACH_BIT(lane, lanes) {
        uint64_t address = read_lane(warp, op->in[0], lane) + (uint64_t)op->offset;
        if (op->space != SPACE_SHARED && address >> 32 != WINDOW_OF(SPACE_SHARED) >> 32)
            fault(warp, op, lane, STATUS_FAULT, "%.*s of an address that is not in shared memory",
                  name_length, op->mnemonic);
        address = (uint32_t)address;
        if (request_owner(warp, op, lane, &address) != warp->block)
            fault(warp, op, lane, STATUS_FAULT,
                  "%.*s of another block's shared memory, which it cannot reach. Use plain loads and stores, "
                  "or a bulk copy",
                  name_length, op->mnemonic);
    }
}

/* One lane accesses what is another's, so the access is ordered with what any does before it and after it. */
void run_matrix_access(Warp *warp, const Op *op, uint32_t lanes) {
    const MatrixAccess *form = op->form;
    if (form->is_of_rows && (op->space != SPACE_SHARED || warp->block->grid->program->reaches_cluster))
        check_rows(warp, op, form->lanes);
    if (op->access == ACCESS_WRITE)
        taint_check_address(warp, op, form->lanes);
    race_order_lanes(warp, lanes);
    (op->access == ACCESS_READ ? run_load : run_store)(warp, op, form->lanes);
    race_order_lanes(warp, lanes);
}

static void permute_undefined(Warp *warp, const Op *op) {
    const Permutation *form = op->form;
    uint16_t bits[LENGTH(form->sources)] = {0};
    Cause causes[LENGTH(form->sources) / 2];
    bool any = false;
    for (size_t index = 0; index < op->in_count; index++) {
        const Taint *taint = taint_of(warp, op->in[index]);
        any |= taint->lanes != 0;
        EACH_BIT(lane, taint->lanes) {
            size_t word = index * WARP_SIZE + lane;
            bits[2 * word] = (uint16_t)taint->bits[lane];
            bits[2 * word + 1] = (uint16_t)(taint->bits[lane] >> 16);
            causes[word] = taint->causes[lane];
        }
    }
    for (unsigned index = 0; index < op->out_count; index++) {
        taint_remove(warp, op->out[index], ALL_LANES);
        for (unsigned half = 0; any && half < HALVES_IN_REGISTER; half++) {
            unsigned source = form->sources[index * HALVES_IN_REGISTER + half];
            if (bits[source])
                taint_add(warp, op->out[index], half / 2, (uint64_t)bits[source] << half % 2 * 16,
                          causes[source / 2]);
        }
    }
}

void run_permutation(Warp *warp, const Op *op, uint32_t lanes) {
    const Permutation *form = op->form;
    uint16_t halves[LENGTH(form->sources)];
    for (size_t index = 0; index < op->in_count; index++)
        memcpy(&halves[index * HALVES_IN_REGISTER], row_of(warp, op->in[index]), ROW_BYTES);
    for (size_t index = 0; index < op->out_count; index++) {
        const uint8_t *sources = &form->sources[index * HALVES_IN_REGISTER];
        uint32_t *row = row_of(warp, op->out[index]);
#pragma GCC unroll 8
        for (size_t lane = 0; lane < WARP_SIZE; lane++)
            row[lane] = halves[sources[2 * lane]] | (uint32_t)halves[sources[2 * lane + 1]] << 16;
    }
    if (warp->frame->taints)
        permute_undefined(warp, op);
    race_order_lanes(warp, lanes);
}

void run_lane_indices(Warp *warp, const Op *op, uint32_t lanes) {
    const Spot *spots = ((const LaneSpots *)op->form)->spots;
    const uint32_t *strides = row_of(warp, op->in[0]);
    ASSIGN_LANES(uint32_t, row_of(warp, op->out[0]), lanes, spots[i].line * strides[i] + spots[i].place);
}
