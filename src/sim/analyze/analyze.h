/* What is learnt of a function once it is decoded. ptxas optimises PTX further, so some passes do as it
 * would, where that changes results or counts. */
#ifndef CUDALAB_SIM_ANALYZE_ANALYZE_H
#define CUDALAB_SIM_ANALYZE_ANALYZE_H

#include "sim/ops/ops.h"

/* What holds of a register wherever the program is. */
typedef struct {
    uint32_t definitions, uses;
    uint32_t modifier_uses; /* by float instructions, which can negate an operand or drop its sign */
    Op *definition;         /* where there is just one, and it has no guard */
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

static inline Register *register_of(const Body *body, Operand operand) {
    return &body->registers[operand & OPERAND_CONSTANT ? 0 : operand / ROW_BYTES];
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

#endif
