/* ptxas optimises PTX further. Two of its changes show: it contracts a multiplication and an addition into an
 * FMA, and it merges neighbouring accesses to shared memory into wider ones. */
#include "sim/decode/decoder.h"

enum { WIDEST_ACCESS = 16, KNOWN_BITS = 4, UNSEEN = 0xFF, MERGE_WINDOW = 512 };

/* The lowest `count` bits of a value, wherever the program is. */
typedef struct {
    uint8_t count, value;
} LowBits;

typedef struct {
    uint32_t definitions, uses;
    LowBits low;
} Register;

typedef struct {
    Program *program;
    Op *first, *end;
    Register *registers; /* by row */
} Body;

static Register *register_of(const Body *body, Operand operand) {
    return &body->registers[operand & OPERAND_CONSTANT ? 0 : operand / ROW_BYTES];
}

static bool is_named(const Op *op, const char *prefix) {
    return strncmp(op->mnemonic, prefix, strlen(prefix)) == 0;
}

static bool writes(const Op *op, Operand operand) {
    for (unsigned i = 0; i < MAX_OUTPUTS; i++)
        if (operand && op->out[i] == (operand & ~(Operand)OPERAND_NEGATED))
            return true;
    return false;
}

static void count_uses(const Body *body) {
    for (const Op *op = body->first; op < body->end; op++) {
        for (unsigned i = 0; i < MAX_OUTPUTS; i++)
            register_of(body, op->out[i])->definitions++;
        for (unsigned i = 0; i < MAX_INPUTS; i++)
            register_of(body, op->in[i])->uses++;
    }
}

static void mark_polls(const Body *body) {
    for (Op *op = body->first; op < body->end; op++) {
        if (!op->counted_bytes || !(op->flags & FLAG_STRONG) || !op->out[0] ||
            !register_of(body, op->out[0])->uses)
            continue;
        op->flags |= FLAG_POLLS;
        body->program->polls_global |= op->space == SPACE_GLOBAL || op->space == SPACE_GENERIC;
    }
}

static bool may_contract(const Op *op) {
    return type_is_float(op->type) && op->rounding == ROUND_DEFAULT && op->scalar != float_fma;
}

static bool can_absorb(const Op *sum, const Op *product) {
    return (is_named(sum, "add.") || is_named(sum, "sub.")) && may_contract(sum) &&
           sum->type == product->type && !((sum->flags ^ product->flags) & FLAG_FTZ) &&
           (sum->in[0] == product->out[0]) != (sum->in[1] == product->out[0]);
}

static void absorb(Op *sum, const Op *product) {
    bool product_first = sum->in[0] == product->out[0];
    if (is_named(sum, "sub."))
        sum->flags |= product_first ? FLAG_NEGATE_ADDEND : FLAG_NEGATE_PRODUCT;
    sum->in[2] = sum->in[product_first];
    sum->in[0] = product->in[0];
    sum->in[1] = product->in[1];
    sum->scalar = float_fma;
    sum->run = NULL;
    choose_handler(sum, "fma");
}

/* Where every use of a product is a sum in its basic block, each becomes an FMA. */
static void contract(const Body *body, Op *product) {
    const Register *result = register_of(body, product->out[0]);
    if (!is_named(product, "mul.") || !may_contract(product) || product->flags & FLAG_SAT || product->guard ||
        result->definitions != 1 || !result->uses)
        return;
    Op *last = product;
    for (uint32_t found = 0; found < result->uses; found += can_absorb(last, product)) {
        if (writes(last, product->in[0]) || writes(last, product->in[1]) || ++last == body->end ||
            last->flags & FLAG_LEADER)
            return;
    }
    for (Op *sum = product + 1; sum <= last; sum++)
        if (can_absorb(sum, product))
            absorb(sum, product);
    product->run = run_nothing;
    product->flops = 0;
    product->flags |= FLAG_UNCOUNTED;
}

static unsigned smaller(unsigned a, unsigned b) {
    return a < b ? a : b;
}

static LowBits low_bits(unsigned count, unsigned value) {
    count = smaller(count, KNOWN_BITS);
    return (LowBits){(uint8_t)count, (uint8_t)(value & ((1U << count) - 1))};
}

static unsigned low_zeros(LowBits bits) {
    return first_lane(bits.value | 1U << bits.count);
}

static uint32_t constant_value(const Body *body, Operand operand) {
    uint32_t value;
    memcpy(&value, body->program->constants + (operand & ~(Operand)OPERAND_FLAGS), sizeof value);
    return value;
}

static LowBits low_bits_of(const Body *body, Operand operand) {
    if (operand & OPERAND_CONSTANT)
        return low_bits(KNOWN_BITS, constant_value(body, operand));
    return operand ? register_of(body, operand)->low : low_bits(0, 0);
}

static LowBits low_sum(LowBits a, LowBits b) {
    return low_bits(smaller(a.count, b.count), a.value + b.value);
}

static LowBits low_product(LowBits a, LowBits b) {
    return low_bits(smaller(a.count + low_zeros(b), b.count + low_zeros(a)), a.value * b.value);
}

static LowBits low_either(LowBits a, LowBits b) {
    return a.count == UNSEEN
               ? b
               : low_bits(first_lane((a.value ^ b.value) | 1U << smaller(a.count, b.count)), a.value);
}

/* The low bits that and, or and xor are sure to give. */
static LowBits low_logic(const Op *op, LowBits a, LowBits b) {
    unsigned a_known = (1U << a.count) - 1, b_known = (1U << b.count) - 1;
    if (is_named(op, "and."))
        return low_bits(first_lane(~((a_known & b_known) | (a_known & ~a.value) | (b_known & ~b.value))),
                        a.value & b.value);
    return low_bits(smaller(a.count, b.count), is_named(op, "or.") ? a.value | b.value : a.value ^ b.value);
}

static LowBits low_result(const Body *body, const Op *op) {
    LowBits a = low_bits_of(body, op->in[0]), b = low_bits_of(body, op->in[1]),
            c = low_bits_of(body, op->in[2]);
    if (a.count == UNSEEN || b.count == UNSEEN || c.count == UNSEEN)
        return (LowBits){UNSEEN, 0};
    if (!op->scalar || type_is_float(op->type) || type_is_float(op->source_type) || op->vector > 1 ||
        op->out[1] || op->flags & (FLAG_HI | FLAG_SAT | FLAG_CARRY_IN))
        return low_bits(0, 0);
    if (is_named(op, "mov.") || is_named(op, "cvt"))
        return a;
    if (is_named(op, "add.") || is_named(op, "sub."))
        return low_sum(a, is_named(op, "add.") ? b : low_bits(b.count, 0U - b.value));
    if (is_named(op, "mul.") || is_named(op, "mad."))
        return is_named(op, "mul.") ? low_product(a, b) : low_sum(low_product(a, b), c);
    if (is_named(op, "shl.") && op->in[1] & OPERAND_CONSTANT)
        return low_product(a,
                           low_bits(KNOWN_BITS, 1U << smaller(constant_value(body, op->in[1]), KNOWN_BITS)));
    if (is_named(op, "and.") || is_named(op, "or.") || is_named(op, "xor."))
        return low_logic(op, a, b);
    return is_named(op, "selp.") ? low_either(a, b) : low_bits(0, 0);
}

static void find_low_bits(const Body *body, size_t register_count) {
    for (size_t i = 0; i < register_count; i++)
        body->registers[i].low.count = body->registers[i].definitions ? UNSEEN : 0;
    for (bool changed = true; changed;) {
        changed = false;
        for (const Op *op = body->first; op < body->end; op++) {
            LowBits result = low_result(body, op);
            for (unsigned i = 0; i < MAX_OUTPUTS && result.count != UNSEEN; i++) {
                LowBits *known = &register_of(body, op->out[i])->low, either = low_either(*known, result);
                changed |= either.count != known->count;
                *known = either;
            }
        }
    }
}

static bool is_mergeable(const Op *op) {
    return op->space == SPACE_SHARED && op->counted_bytes && op->counted_bytes == op_access_bytes(op) &&
           op->counted_bytes >= 4 && !(op->flags & FLAG_STRONG);
}

/* Whether an access may not be moved across `op`. */
static bool separates(const Op *op, const Op *access) {
    bool may_be_shared = op->space == SPACE_SHARED || op->space == SPACE_GENERIC;
    bool is_access =
        is_named(op, "ld.") || is_named(op, "st.") || is_named(op, "atom.") || is_named(op, "red.");
    bool both_load = is_named(op, "ld.") && access->out[0];
    bool same_array = op->in[0] == access->in[0] && op->space == SPACE_SHARED && !(op->flags & FLAG_STRONG);
    return op->flags & FLAG_LEADER || op->flow == FLOW_BARRIER || op->collective == synchronize_lanes ||
           is_named(op, "membar") || is_named(op, "fence") ||
           (is_access && may_be_shared && !both_load && !same_array);
}

/* Merges into `first` the later accesses that fill the aligned `bytes` around it. */
static bool merge(const Body *body, Op *first, unsigned bytes) {
    LowBits base = low_bits_of(body, first->in[0]);
    if (base.count == UNSEEN || base.count < first_lane(bytes) || first->counted_bytes >= bytes)
        return false;
    int64_t shift = (int64_t)((base.value + (uint64_t)first->offset) % bytes);
    Op *members[WIDEST_ACCESS / 4] = {0};
    unsigned count = 0, words = 0;
    for (Op *op = first;
         op < body->end && op < first + MERGE_WINDOW && (op == first || !separates(op, first)); op++) {
        uint64_t place = (uint64_t)op->offset - (uint64_t)first->offset + (uint64_t)shift;
        if (is_mergeable(op) && op->in[0] == first->in[0] && op->guard == first->guard &&
            op->run == first->run && place < bytes && !(words >> place / 4 & 1)) {
            words |= ((1U << op->counted_bytes / 4) - 1) << place / 4;
            members[count++] = op;
        }
        if (writes(op, first->in[0]) || writes(op, first->guard))
            break;
    }
    /* A load may fetch one word that nothing needs. */
    unsigned spare = first->out[0] && bytes == WIDEST_ACCESS;
    if (lane_count(words) + spare < bytes / 4)
        return false;
    for (unsigned i = 0; i < count; i++)
        members[i]->counted_bytes = 0;
    first->counted_bytes = (uint8_t)bytes;
    first->counted_shift = (int8_t)-shift;
    return true;
}

Status imitate_ptxas(Program *program, const Function *function) {
    size_t register_count = function->frame_bytes / ROW_BYTES;
    Body body = {program, program->ops.items + function->entry, program->ops.items + function->end,
                 calloc(register_count, sizeof(Register))};
    if (!body.registers)
        return fail_no_memory();
    count_uses(&body);
    mark_polls(&body);
    find_low_bits(&body, register_count);
    for (Op *op = body.first; op < body.end; op++) {
        contract(&body, op);
        if (is_mergeable(op) && !merge(&body, op, WIDEST_ACCESS))
            merge(&body, op, WIDEST_ACCESS / 2);
    }
    free(body.registers);
    return STATUS_OK;
}
