/* Shared arrays lie side by side, so an index past one of them would pass for an access to the next. An
 * address that is surely one array's, plus or minus integers, is held to that array. */
#include "sim/analyze/analyze.h"

/* Besides these, a register's array is one more than a position in Program.arrays. */
#define NO_ARRAY 0U
#define UNSEEN 0xFFFFFFFFU
#define ANY_ARRAY 0xFFFFFFFEU

static uint32_t either(uint32_t a, uint32_t b) {
    return a == UNSEEN || a == b ? b : b == UNSEEN ? a : ANY_ARRAY;
}

static uint32_t sum(uint32_t a, uint32_t b) {
    return a == NO_ARRAY ? b : b == NO_ARRAY ? a : ANY_ARRAY;
}

static uint32_t array_of_result(const Body *body, const Op *op) {
    uint32_t arrays[MAX_INPUTS], any = NO_ARRAY;
    if (op->counted_parts)
        return NO_ARRAY;
    for (unsigned i = 0; i < MAX_INPUTS; i++) {
        arrays[i] = register_of(body, op->in[i])->array;
        if (arrays[i] == UNSEEN)
            return UNSEEN;
        any = arrays[i] == NO_ARRAY ? any : ANY_ARRAY;
    }
    if (op->out[0] & OPERAND_PREDICATE)
        return NO_ARRAY;
    if (!is_integer_arithmetic(op))
        return op->array ? ANY_ARRAY : any;
    if (is_named(op, "mov.") || is_named(op, "cvt"))
        return sum(op->array, arrays[0]);
    if (op->array)
        return ANY_ARRAY;
    if (is_named(op, "add."))
        return sum(arrays[0], arrays[1]);
    if (is_named(op, "sub.") && arrays[1] == NO_ARRAY)
        return arrays[0];
    if (is_named(op, "mad.") && arrays[0] == NO_ARRAY && arrays[1] == NO_ARRAY)
        return arrays[2];
    return is_named(op, "selp.") ? either(arrays[0], arrays[1]) : any;
}

static bool propagate(const Body *body, unsigned pass) {
    bool changed = false;
    for (ptrdiff_t index = 0; index < body->end - body->first; index++) {
        const Op *op = op_in_pass(body, pass, index);
        uint32_t array = array_of_result(body, op);
        for (unsigned i = 0; i < MAX_OUTPUTS; i++) {
            Register *result = register_of(body, op->out[i]);
            uint32_t known = op->out[i] ? either(result->array, array) : NO_ARRAY;
            changed |= known != result->array;
            result->array = known;
        }
    }
    return changed;
}

void find_shared_arrays(const Body *body) {
    for (size_t i = 0; i < body->register_count; i++)
        body->registers[i].array = body->registers[i].definitions ? UNSEEN : NO_ARRAY;
    for (unsigned pass = 0; propagate(body, pass);)
        pass++;
    for (Op *op = body->first; op < body->end; op++) {
        if (!op->counted_parts)
            continue;
        /* The symbol that an access names may be the value it stores. */
        uint32_t array = op->in[0] & OPERAND_CONSTANT ? op->array : register_of(body, op->in[0])->array;
        op->array = array < ANY_ARRAY ? array : NO_ARRAY;
    }
}
