/* The products of a warpgroup, and their fences and groups. */
#include "sim/decode/families.h"
#include "sim/ops/asynchronous.h"
#include "sim/run/groups.h"

enum { WARP_ROWS = 16, ROW_OF_A_BYTES = 32, COLUMN_STEP = 8 };

static bool is_narrow_float(Type type) {
    return type == TYPE_E4M3 || type == TYPE_E5M2;
}

static bool has_types(const Product *p) {
    if (p->a == TYPE_U8 || p->a == TYPE_S8)
        return (p->b == TYPE_U8 || p->b == TYPE_S8) && p->d == TYPE_S32;
    if (is_narrow_float(p->a))
        return is_narrow_float(p->b) && (p->d == TYPE_F32 || p->d == TYPE_F16);
    return p->a == p->b && (p->a == TYPE_F16 || p->a == TYPE_BF16 || p->a == TYPE_TF32) &&
           (p->d == TYPE_F32 || (p->d == TYPE_F16 && p->a == TYPE_F16));
}

static bool read_product(const Op *op, Product *product) {
    Type types[3];
    const char *shape = strstr(op->mnemonic, ".m64n");
    if (!shape || strstr(op->mnemonic, ".sp") || types_of(op, types, LENGTH(types)) != LENGTH(types))
        return false;
    unsigned long columns = strtoul(shape + strlen(".m64n"), NULL, 10);
    *product = (Product){types[1],
                         types[2],
                         types[0],
                         types[0],
                         WARP_ROWS,
                         (unsigned)columns,
                         .saturates = has_modifier(op, "satfinite"),
                         .by_warpgroup = true};
    if (!has_types(product) || !columns || columns > MOST_PRODUCT_COLUMNS || columns % COLUMN_STEP)
        return false;
    product->k = ROW_OF_A_BYTES / type_bytes(product->a);
    return true;
}

static Status read_switch(Decoder *decoder, int on, bool *is_on) {
    Literal literal;
    TRY(cursor_expect(&decoder->cursor, ","));
    TRY(cursor_literal(&decoder->cursor, &literal));
    *is_on = (int)literal.bits == on;
    return STATUS_OK;
}

static Status read_words(Decoder *decoder, Type type, Operand *operands, unsigned wanted) {
    unsigned count;
    TRY(read_list(decoder, type, operands, wanted, &count));
    for (unsigned i = 0; i < wanted; i++)
        if (i >= count || operands[i] & (OPERAND_WIDE | OPERAND_PREDICATE))
            return malformed(&decoder->cursor, "a whole fragment of 32-bit registers");
    return STATUS_OK;
}

/* Brings all lanes together ahead of an instruction that would run for any of them. */
static Status emit_alignment(Decoder *decoder, const Op *op) {
    return emit(decoder, DRAFT(.flow = FLOW_ALIGNED, .run = run_nothing, .guard = op->guard,
                               .mnemonic = op->mnemonic, .traits = TRAIT_UNCOUNTED));
}

Status decode_wgmma_fence(Decoder *decoder, Op op) {
    TRY(emit_alignment(decoder, &op));
    return decode_hint(decoder, op);
}

Status decode_wgmma_group(Decoder *decoder, Op op) {
    TRY(emit_alignment(decoder, &op));
    return decode_group(decoder, op);
}

Status decode_wgmma(Decoder *decoder, Op op) {
    Cursor *cursor = &decoder->cursor;
    WarpgroupProduct form = {0};
    const Product *product = &form.product;
    if (!read_product(&op, &form.product))
        return refuse(decoder, op.mnemonic);
    unsigned registers = product->n * type_bytes(product->d) / 8;
    TRY(read_words(decoder, TYPE_COUNT, op.out, registers));
    memcpy(op.in + WGMMA_SUMS, op.out, registers * sizeof *op.out);
    TRY(cursor_expect(cursor, ","));
    bool has_registers = cursor_sees(cursor, "{");
    TRY(has_registers ? read_words(decoder, TYPE_U32, op.in + WGMMA_A, WGMMA_B)
                      : read_value(decoder, TYPE_U64, &op.in[WGMMA_A]));
    TRY(cursor_expect(cursor, ","));
    TRY(read_value(decoder, TYPE_U64, &op.in[WGMMA_B]));
    TRY(cursor_expect(cursor, ","));
    TRY(read_value(decoder, TYPE_PRED, &op.in[WGMMA_ADDS]));
    for (unsigned side = 0; type_is_float(product->a) && side < 2; side++)
        TRY(read_switch(decoder, -1, &form.negates[side]));
    for (unsigned side = has_registers; type_bytes(product->a) == 2 && side < 2; side++)
        TRY(read_switch(decoder, 1, &form.transposes[side]));
    TRY(emit_alignment(decoder, &op));
    TRY(emit(decoder, DRAFT(.flow = FLOW_WAIT, .attempt = groups_join, .run = run_nothing, .guard = op.guard,
                            .mnemonic = op.mnemonic, .traits = TRAIT_UNCOUNTED | TRAIT_PREDICATED)));
    op.run = run_wgmma;
    op.flow = FLOW_ALIGNED;
    op.traits = TRAIT_BULK | TRAIT_CROSS_LANE;
    op.type = (uint8_t)product->a;
    op.tensor_flops = 2 * product->m * product->n * product->k;
    op.tensor_count = (uint8_t)product_count_kind(product);
    return emit_with_form(decoder, op, &form, sizeof form);
}
