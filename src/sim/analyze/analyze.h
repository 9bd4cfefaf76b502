/* What is learnt of a function once it is decoded. ptxas optimises PTX further, so some passes do as it
 * would, where that changes results or counts. */
#ifndef CUDALAB_SIM_ANALYZE_ANALYZE_H
#define CUDALAB_SIM_ANALYZE_ANALYZE_H

#include "sim/ops/ops.h"

typedef struct {
    Operand base;
    uint64_t offset; /* it wraps round, as addresses do */
} Address;

/* What holds of a register wherever the program is. */
typedef struct {
    uint32_t definitions, uses;
    uint32_t modifier_uses; /* by float instructions, which can negate an operand or drop its sign */
    Op *definition;         /* where there is just one, and it has no guard */
    const Op *latest[2];    /* its last definitions, with or without a guard */
    Address sum;            /* merge.c: what its definition comes to, if that adds a constant */
    uint32_t fused_uses;    /* contract.c */
    uint32_t array;         /* bounds.c */
    uint8_t low_zeros;      /* merge.c */
} Register;

typedef struct {
    Program *program;
    Op *first, *end;
    Register *registers; /* by row; the first stands for all constants and for no operand */
    size_t register_count;
} Body;

/* body.c: runs all the passes below. */
Status analyze_function(Program *, const Function *);

/* flow.c: ranks instructions, and finds basic blocks and the branches that would be predicated. */
Status analyze_flow(Program *, const Function *);
/* contract.c: fuses multiplications into additions, and counts the changes of sign that cost a FLOP. */
void contract_products(const Body *);
/* merge.c: finds the accesses to memory that the GPU really makes. */
void merge_accesses(const Body *);
/* bounds.c: finds which shared array each access is to. */
void find_shared_arrays(const Body *);

/* unroll.c */
typedef struct {
    const Op *first, *last;
    uint32_t trips; /* 0 unless it is a loop that ptxas unrolls whole */
} Loop;

/* A register that is set before a loop, and grows by a constant in each trip. */
typedef struct {
    const Op *start, *advance;
    int32_t step;
} Induction;

Loop unrolled_loop_at(const Body *, const Op *);
bool find_induction(const Body *, const Loop *, Operand, Induction *);

static inline Register *register_of(const Body *body, Operand operand) {
    return &body->registers[operand & OPERAND_CONSTANT ? 0 : operand / ROW_BYTES];
}

/* Passes towards a fixed point go forwards and backwards in turn, so that a chain in either order takes few.
 */
static inline const Op *op_in_pass(const Body *body, unsigned pass, ptrdiff_t index) {
    return pass % 2 ? body->end - 1 - index : body->first + index;
}

static inline bool is_named(const Op *op, const char *prefix) {
    return strncmp(op->mnemonic, prefix, strlen(prefix)) == 0;
}

static inline bool writes(const Op *op, Operand operand) {
    for (unsigned i = 0; i < MAX_OUTPUTS; i++)
        if (operand && op->out[i] == (operand & ~(Operand)OPERAND_NEGATED))
            return true;
    return false;
}

/* Whether it gives one integer, whose low bits follow from those of integer operands. */
static inline bool is_integer_arithmetic(const Op *op) {
    return op->scalar && !type_is_float(op->type) && !type_is_float(op->source_type) && op->vector == 1 &&
           !op->out[1] && !(op->flags & (FLAG_HI | FLAG_SAT | FLAG_CARRY_IN));
}

/* A shared array's own address is no constant until ptxas has done. */
static inline bool adds_constant(const Op *op) {
    return is_integer_arithmetic(op) && is_named(op, "add.") && op->in[1] & OPERAND_CONSTANT && !op->array;
}

/* The low 32 bits. */
static inline int32_t constant_value(const Body *body, Operand operand) {
    int32_t value;
    memcpy(&value, body->program->constants + (operand & ~(Operand)OPERAND_FLAGS), sizeof value);
    return value;
}

/* For a constant, or a register that is only ever given one. */
static inline bool find_constant(const Body *body, Operand operand, int32_t *value) {
    const Op *op = register_of(body, operand)->definition;
    operand = op && is_named(op, "mov.") ? op->in[0] : operand;
    *value = operand & OPERAND_CONSTANT ? constant_value(body, operand) : 0;
    return operand & OPERAND_CONSTANT;
}

#endif
