/* What instructions do. Each file has a table of its opcodes. */
#ifndef CUDALAB_SIM_OPS_OPS_H
#define CUDALAB_SIM_OPS_OPS_H

#include "sim/run/lanes.h"

typedef struct {
    const char *name;
    /* A letter for each operand; those after a '?' may be left out.
     *   d  the result: a register, a pair "p|q" or a vector     a  an address
     *   t  a value of the instruction's type, or a vector       s  one of its second type
     *   w  one of twice the width where it is .wide             u  a 32-bit integer
     *   p  a predicate        m  a mask of member lanes         l  a label
     *   _  one that does not matter here */
    const char *operands;
    Scalar *scalar; /* for one lane, where there is no handler for the whole warp */
    Handler *run;
    Collective *collective;
    Flow flow;
    uint32_t flags;
} Opcode;

/* Each ends with a NULL name. The first two may share names, and the type decides between them. */
extern const Opcode integer_opcodes[], float_opcodes[], memory_opcodes[], move_opcodes[], warp_opcodes[];

/* The operands of all the lanes that take part in a collective. */
struct Exchange {
    uint64_t in[MEMBER_MASK + 1][WARP_SIZE], out[2][WARP_SIZE];
};

/* Starts a Scalar of the lane `x`. Not every one has modifiers to look at. */
#define SCALAR(name) static uint64_t name(const Op *op __attribute__((unused)), Lane *x)

INLINE __int128 integer_value(Type type, uint64_t bits) {
    uint64_t extended = type_extend(type, bits);
    return ptx_types[type].is_signed ? (__int128)(int64_t)extended : (__int128)extended;
}

Scalar convert;

/* Whether the host's rounding mode must be the instruction's while it runs. cvt rounds by itself. */
INLINE bool is_directed(const Op *op) {
    return op->rounding > ROUND_NEAREST && op->scalar != convert;
}

/* choose.c: keeps a handler that the instruction has already. */
void choose_handler(Op *, const char *opcode);

/* scalar.c */
Handler run_scalar, run_nothing;
/* Combines a comparison with the predicate `c`, and gives it the form that setp or set has. */
uint64_t comparison_result(const Op *, Lane *, unsigned order);

/* vector.c: a handler that gives the same results as op->scalar for all lanes at once, or NULL. */
Handler *vector_handler(const Op *, const char *opcode);

/* formats.c: a float of any format as a double, exactly, and back with one rounding. */
double float_value(Type, uint64_t bits, bool flush);
uint64_t float_bits(Type, double value, Rounding);
/* Rounds, and applies .ftz, .sat, .relu and .satfinite. */
uint64_t float_result(const Op *, Type, double value);
double round_to_integral(double value, Rounding);
/* `value` + `error`, rounded so that rounding it again to fewer bits does no harm. */
double round_to_odd(double value, double error);
void set_host_rounding(Rounding);

/* Others. */
Scalar float_fma;
Handler run_special, run_printf, run_assert, run_pack, run_unpack, run_load_parameter;
Collective synchronize_lanes;
/* What an atomic or a warp reduction makes of `old` and its operands. */
uint64_t combine_values(const Op *, uint64_t old, uint64_t b, uint64_t c);
int special_register_named(const char *name); /* or -1 */
bool special_register_is_uniform(const Op *);

#endif
