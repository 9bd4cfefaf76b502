/* The arithmetic of tensor cores, on matrices that lie by rows. It knows nothing of registers or layouts. */
#ifndef CUDALAB_SIM_OPS_PRODUCT_H
#define CUDALAB_SIM_OPS_PRODUCT_H

#include "sim/program.h"

/* D = A B + C, where A is m by k and B is k by n. */
typedef struct {
    Type a, b, c, d;
    unsigned m, n, k;
    bool saturates;    /* .satfinite, on integers */
    bool by_warpgroup; /* it is a wgmma's */
} Product;

/* m and n are multiples of 8, and k is 4, 8, 16 or 32. */
enum { MOST_PRODUCT_ROWS = 64, MOST_PRODUCT_COLUMNS = 256, MOST_PRODUCT_DEPTH = 32 };

/* Each element has its bits at the bottom of a word. `sums` holds C, and gets D. It is not for doubles. */
void product_add(const Product *, const uint32_t *a, const uint32_t *b, uint32_t *sums);
/* A or B, with a mark for each element, such as the cause of an undefined value. 0 is none. */
typedef struct {
    const uint32_t *elements, *marks;
} Marked;
/* A sum without a mark takes one from its row of A or its column of B. An integer's is lost where it meets a
 * 0 without a mark; a float's is not, since it may stand for a NaN. Only integers need their elements. */
void product_spread(const Product *, Marked a, Marked b, uint32_t *sum_marks);
/* Whether the GPU makes it of FP16 products, and then adds C on its ordinary cores. */
bool product_goes_through_halves(const Product *);
/* Where its operations are counted. */
CountKind product_count_kind(const Product *);

#endif
