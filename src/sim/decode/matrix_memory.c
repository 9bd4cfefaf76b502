/* ldmatrix, stmatrix and movmatrix, and wmma's loads and stores. They become the plain accesses that the GPU
 * makes, and permutations of registers, so the detectors and the counts need know nothing of matrices. */
#include "sim/decode/matrix_words.h"
#include "sim/decode/mnemonic.h"

enum { ROW_WORDS = 4, MOST_LINES = 32 };

/* A draft that shares the instruction's mnemonic and guard. */
#define PART_OF(op, ...) DRAFT(.mnemonic = (op)->mnemonic, .guard = (op)->guard, .vector = 1, __VA_ARGS__)

static void fill_with_new_registers(Decoder *decoder, Operand *registers, unsigned count) {
    for (unsigned i = 0; i < count; i++)
        registers[i] = new_register(decoder, TYPE_U32);
}

static Status emit_permutation(Decoder *decoder, Op op, const Permutation *form) {
    op.run = run_permutation;
    op.flow = FLOW_ALIGNED;
    op.traits |= TRAIT_CROSS_LANE;
    op.type = TYPE_U32;
    return emit_with_form(decoder, op, form, sizeof *form);
}

/* Which half of its register an element of an 8 by 8 matrix is. */
static unsigned half_at(unsigned row, unsigned column, bool transposed) {
    return transposed ? column * TILE_LINES + row : row * TILE_LINES + column;
}

static Status emit_transposition(Decoder *decoder, const Op *whole, Operand to, Operand from) {
    Permutation form = {0};
    for (unsigned half = 0; half < HALVES_IN_REGISTER; half++)
        form.sources[half] = (uint8_t)half_at(half / TILE_LINES, half % TILE_LINES, true);
    Op op = PART_OF(whole);
    op.out[0] = to;
    op.in[0] = from;
    return emit_permutation(decoder, op, &form);
}

/* `whole` has the address, its space, and the kind of access. */
static Status emit_access(Decoder *decoder, const Op *whole, Type type, unsigned vector,
                          const Operand *registers, MatrixAccess form) {
    Op op = PART_OF(whole, .run = run_matrix_access, .flow = FLOW_ALIGNED, .traits = TRAIT_FIXED_WIDTH,
                    .type = (uint8_t)type, .space = whole->space, .access = whole->access,
                    .offset = whole->offset, .array = whole->array, .counted_parts = 1);
    op.vector = (uint8_t)vector;
    op.traits |= op.access == ACCESS_WRITE ? TRAIT_CROSS_LANE : 0;
    op.counted_bytes = (uint8_t)op_access_bytes(&op);
    op.in[0] = whole->in[0];
    memcpy(op.access == ACCESS_READ ? op.out : op.in + 1, registers, vector * sizeof *registers);
    return emit_with_form(decoder, op, &form, sizeof form);
}

/* Lane 8 i + j accesses all 16 bytes of row j of matrix i. */
static Status emit_rows(Decoder *decoder, const Op *whole, const Operand *matrices, unsigned count,
                        bool transposed) {
    bool loads = whole->access == ACCESS_READ;
    Permutation form = {0};
    for (unsigned lane = 0; lane < count * TILE_LINES; lane++) {
        for (unsigned column = 0; column < TILE_LINES; column++) {
            unsigned in_rows = column / 2 * HALVES_IN_REGISTER + 2 * lane + column % 2;
            unsigned in_matrices =
                lane / TILE_LINES * HALVES_IN_REGISTER + half_at(lane % TILE_LINES, column, transposed);
            form.sources[loads ? in_matrices : in_rows] = (uint8_t)(loads ? in_rows : in_matrices);
        }
    }
    Op permutation = PART_OF(whole, .traits = TRAIT_UNCOUNTED);
    Operand *rows = loads ? permutation.in : permutation.out;
    fill_with_new_registers(decoder, rows, ROW_WORDS);
    memcpy(loads ? permutation.out : permutation.in, matrices, count * sizeof *matrices);
    if (!loads)
        TRY(emit_permutation(decoder, permutation, &form));
    TRY(emit_access(decoder, whole, TYPE_U32, ROW_WORDS, rows,
                    (MatrixAccess){(uint32_t)((1ULL << count * TILE_LINES) - 1), true}));
    return loads ? emit_permutation(decoder, permutation, &form) : STATUS_OK;
}

/* A load has its registers before its address, and a store after it. */
static Status read_access(Decoder *decoder, Op *op, Space space, Type type, Operand *registers,
                          unsigned count) {
    if (op->access == ACCESS_READ) {
        TRY(read_registers(decoder, type, true, registers, count));
        TRY(cursor_expect(&decoder->cursor, ","));
    }
    op->space = (uint8_t)space;
    op->type = TYPE_U32;
    TRY(read_address(decoder, op));
    op->array = decoder->named_array;
    if (op->space > SPACE_SHARED || op->in[0] & (OPERAND_PREDICATE | OPERAND_NEGATED))
        return malformed(&decoder->cursor, "an address in global or shared memory before this");
    if (op->access == ACCESS_READ)
        return STATUS_OK;
    TRY(cursor_expect(&decoder->cursor, ","));
    return read_registers(decoder, type, false, registers, count);
}

static bool is_move(const MatrixWords *words) {
    return words->shape.m == 8 && words->shape.n == 8 && !words->shape.k && words->type_count == 1 &&
           words->types[0] == TYPE_U16 && words->space != SPACE_GLOBAL && !words->layout_count &&
           !words->operand && !words->rounding && !words->saturates;
}

Status decode_matrix_move(Decoder *decoder, Op op) {
    MatrixWords words;
    Operand registers[MOST_PERMUTED];
    bool is_known = read_matrix_words(strchr(op.mnemonic, '.'), ".", &words) && is_move(&words),
         in_registers = op.mnemonic[0] == 'm';
    if (!is_known || (in_registers ? words.matrices || words.space || !words.transposes : !words.matrices))
        return refuse(decoder, op.mnemonic);
    if (in_registers) {
        TRY(read_registers(decoder, TYPE_U16, true, &registers[0], 1));
        TRY(cursor_expect(&decoder->cursor, ","));
        TRY(read_registers(decoder, TYPE_U16, false, &registers[1], 1));
        return emit_transposition(decoder, &op, registers[0], registers[1]);
    }
    op.access = op.mnemonic[0] == 'l' ? ACCESS_READ : ACCESS_WRITE;
    TRY(read_access(decoder, &op, words.space, TYPE_U16, registers, words.matrices));
    return emit_rows(decoder, &op, registers, words.matrices, words.transposes);
}

/* One wmma.load or wmma.store. All its accesses spread over the lanes in the same way, from different
 * corners.
 */
typedef struct {
    Decoder *decoder;
    Op *op;
    Fragment fragment;
    bool crosses; /* the fragment's lines run across those of memory */
    Operand registers[MOST_FRAGMENT_REGISTERS], stride;
    Operand addresses[MOST_LINES]; /* for each line of memory that a corner is in */
    int64_t offset;
} Transfer;

/* Emits an uncounted mov or mad. It is what the passes know how to trace an address through. */
static Status emit_plain(Decoder *decoder, Op op, const char *mnemonic) {
    const char *name = decode_mnemonic(mnemonic, &op)->name;
    op.traits |= TRAIT_UNCOUNTED;
    choose_handler(&op, name);
    return emit(decoder, op);
}

static Status emit_copy(Decoder *decoder, Op op, Operand to, Operand from) {
    op.out[0] = to;
    op.in[0] = from;
    return emit_plain(decoder, op, to & OPERAND_WIDE ? "mov.b64" : "mov.b32");
}

static Status emit_scaled_sum(Decoder *decoder, Operand index, unsigned scale, Operand base, Operand *sum) {
    Op op = DRAFT(.vector = 1);
    op.in[0] = index;
    TRY(constant_operand(decoder, TYPE_U32, scale, &op.in[1]));
    op.in[2] = base;
    *sum = op.out[0] = new_register(decoder, base & OPERAND_WIDE ? TYPE_U64 : TYPE_U32);
    return emit_plain(decoder, op, base & OPERAND_WIDE ? "mad.wide.s32" : "mad.lo.s32");
}

static Spot in_memory(const Transfer *transfer, Spot spot) {
    return transfer->crosses ? (Spot){spot.place, spot.line} : spot;
}

/* The stride is copied, since a load may overwrite it. */
static Status spread_lanes(Transfer *transfer, const LaneSpots *form) {
    Decoder *decoder = transfer->decoder;
    Operand base = transfer->op->in[0], stride = new_register(decoder, TYPE_U32);
    TRY(emit_copy(decoder, DRAFT(.vector = 1), stride, transfer->stride));
    if (base & OPERAND_CONSTANT) {
        base = new_register(decoder, TYPE_U64);
        TRY(emit_copy(decoder, DRAFT(.array = transfer->op->array), base, transfer->op->in[0]));
    }
    Op indices = DRAFT(.run = run_lane_indices, .mnemonic = transfer->op->mnemonic, .type = TYPE_U32,
                       .vector = 1, .traits = TRAIT_UNCOUNTED);
    indices.in[0] = transfer->stride = stride;
    indices.out[0] = new_register(decoder, TYPE_U32);
    TRY(emit_with_form(decoder, indices, form, sizeof *form));
    return emit_scaled_sum(decoder, indices.out[0], type_bytes(transfer->fragment.type), base,
                           &transfer->addresses[0]);
}

/* Gives the instruction the address of the next access. */
static Status aim_at(Transfer *transfer, Spot corner) {
    Spot spot = in_memory(transfer, corner);
    unsigned bytes = type_bytes(transfer->fragment.type);
    if (!transfer->addresses[spot.line])
        TRY(emit_scaled_sum(transfer->decoder, transfer->stride, spot.line * bytes, transfer->addresses[0],
                            &transfer->addresses[spot.line]));
    transfer->op->in[0] = transfer->addresses[spot.line];
    transfer->op->offset = (int64_t)((uint64_t)transfer->offset + (uint64_t)spot.place * bytes);
    return STATUS_OK;
}

static Status access_at(Transfer *transfer, Spot corner, Type type, unsigned vector,
                        const Operand *registers) {
    TRY(aim_at(transfer, corner));
    return emit_access(transfer->decoder, transfer->op, type, vector, registers,
                       (MatrixAccess){ALL_LANES, false});
}

/* ldmatrix takes four tiles of halves at a time, or two of bytes. */
static Status transfer_by_rows(Transfer *transfer) {
    const Fragment *fragment = &transfer->fragment;
    unsigned most = 2 * type_bytes(fragment->type),
             count = fragment->registers < most ? fragment->registers : most;
    LaneSpots form = {0};
    for (unsigned lane = 0; lane < count * TILE_LINES; lane++) {
        form.spots[lane] = in_memory(transfer, fragment->corners[lane / TILE_LINES]);
        form.spots[lane].line += lane % TILE_LINES;
    }
    TRY(spread_lanes(transfer, &form));
    for (unsigned first = 0; first < fragment->registers; first += count) {
        TRY(aim_at(transfer, fragment->corners[first]));
        TRY(emit_rows(transfer->decoder, transfer->op, &transfer->registers[first], count,
                      transfer->crosses));
    }
    return STATUS_OK;
}

/* A tile of halves is accessed along memory's lines, and transposed in its register. */
static Status transfer_transposed(Transfer *transfer, unsigned index) {
    Operand own = transfer->registers[index], other = new_register(transfer->decoder, TYPE_U32);
    bool loads = transfer->op->access == ACCESS_READ;
    if (!loads)
        TRY(emit_transposition(transfer->decoder, transfer->op, other, own));
    TRY(access_at(transfer, transfer->fragment.corners[index], TYPE_U32, 1, &other));
    return loads ? emit_transposition(transfer->decoder, transfer->op, own, other) : STATUS_OK;
}

static Status load_bytes(Transfer *transfer, unsigned index) {
    Op pack = DRAFT(.guard = transfer->op->guard, .traits = TRAIT_UNCOUNTED);
    decode_mnemonic("mov.b32", &pack);
    pack.run = run_pack;
    pack.vector = 4;
    pack.out[0] = transfer->registers[index];
    fill_with_new_registers(transfer->decoder, pack.in, pack.vector);
    Spot corner = transfer->fragment.corners[index];
    for (unsigned i = 0; i < pack.vector; i++, corner.place++)
        TRY(access_at(transfer, corner, TYPE_U8, 1, &pack.in[i]));
    return emit(transfer->decoder, pack);
}

/* Each lane accesses its own elements: a whole run at once where that lies along memory. */
static Status transfer_by_lanes(Transfer *transfer) {
    const Fragment *fragment = &transfer->fragment;
    unsigned bytes = type_bytes(fragment->type),
             vector = transfer->crosses ? 1 : fragment->run / elements_in_register(fragment);
    LaneSpots form;
    for (unsigned lane = 0; lane < WARP_SIZE; lane++) {
        Spot spot = {(uint8_t)(lane / LANES_IN_LINE), (uint8_t)(lane % LANES_IN_LINE * fragment->run)};
        form.spots[lane] = bytes == 2 ? spot : in_memory(transfer, spot);
    }
    TRY(spread_lanes(transfer, &form));
    for (unsigned index = 0; index < fragment->registers; index += vector) {
        if (transfer->crosses && bytes < 4)
            TRY(bytes == 2 ? transfer_transposed(transfer, index) : load_bytes(transfer, index));
        else
            TRY(access_at(transfer, fragment->corners[index], bytes == 8 ? TYPE_U64 : TYPE_U32, vector,
                          &transfer->registers[index]));
    }
    return STATUS_OK;
}

static bool is_transfer(const MatrixWords *words, Role role, bool loads) {
    bool fits = role != MATRIX_SUMS && has_shape(words->types[0], words->shape, true);
    for (Type factor = TYPE_U8; role == MATRIX_SUMS && factor < TYPE_COUNT; factor++)
        fits |= has_shape(factor, words->shape, true) && sums_in(factor, words->types[0]);
    return fits && words->operand && (words->operand != 'd') == loads && words->type_count == 1 &&
           words->layout_count == 1 && !words->matrices && !words->rounding && !words->saturates &&
           !words->transposes;
}

static Status read_stride(Transfer *transfer) {
    const Fragment *fragment = &transfer->fragment;
    if (cursor_accept(&transfer->decoder->cursor, ","))
        return read_registers(transfer->decoder, TYPE_U32, false, &transfer->stride, 1);
    return constant_operand(transfer->decoder, TYPE_U32,
                            transfer->crosses ? fragment->lines : fragment->length, &transfer->stride);
}

Status decode_wmma(Decoder *decoder, Op op) {
    MatrixWords words;
    bool loads = read_matrix_words(op.mnemonic, "wmma.load.", &words);
    if (!loads && !read_matrix_words(op.mnemonic, "wmma.store.", &words))
        return decode_wmma_product(decoder, op);
    Role role = words.operand == 'a' ? MATRIX_A : words.operand == 'b' ? MATRIX_B : MATRIX_SUMS;
    if (!is_transfer(&words, role, loads))
        return refuse(decoder, op.mnemonic);
    Transfer transfer = {decoder, &op, .fragment = fragment_of(role, words.types[0], words.shape)};
    const Fragment *fragment = &transfer.fragment;
    unsigned listed = listed_registers(fragment, role, true), bytes = type_bytes(fragment->type);
    transfer.crosses = fragment->by_columns != words.by_columns[0];
    op.access = loads ? ACCESS_READ : ACCESS_WRITE;
    TRY(read_access(decoder, &op, words.space, fragment->type, transfer.registers, listed));
    TRY(read_stride(&transfer));
    transfer.offset = op.offset;
    bool by_rows =
        op.space == SPACE_SHARED && role != MATRIX_SUMS && (bytes == 2 || (bytes == 1 && !transfer.crosses));
    TRY(by_rows ? transfer_by_rows(&transfer) : transfer_by_lanes(&transfer));
    for (unsigned i = fragment->registers; i < listed; i++)
        TRY(emit_copy(decoder, DRAFT(.guard = op.guard), transfer.registers[i],
                      transfer.registers[i - fragment->registers]));
    return STATUS_OK;
}
