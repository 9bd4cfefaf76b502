/* What a warp's matrix instructions are decoded into. Each handler has a form. All but the last are for
 * FLOW_ALIGNED, and order the warp's lanes as a shuffle does. */
#ifndef CUDALAB_SIM_OPS_MATRIX_H
#define CUDALAB_SIM_OPS_MATRIX_H

#include "sim/ops/fragment.h"
#include "sim/ops/product.h"

/* The inputs are the registers of A, B and C in turn. Where C and D differ in type, the product's are FP32.
 */
typedef struct {
    Product product;
    Fragment a, b, c, d;
} MatrixProduct;
Handler run_matrix_product;

/* A load or a store by some of the lanes. */
typedef struct {
    uint32_t lanes;
    bool is_of_rows; /* an ldmatrix or stmatrix, which reaches only its own block's shared memory */
} MatrixAccess;
Handler run_matrix_access;

/* Moves halves of words among the lanes of up to four registers. They are numbered by register, then by lane,
 * and the lower first. */
enum { HALVES_IN_REGISTER = 2 * WARP_SIZE, MOST_PERMUTED = 4 };
typedef struct {
    uint8_t sources[MOST_PERMUTED * HALVES_IN_REGISTER];
} Permutation;
Handler run_permutation;

/* Gives each lane the index of its element in memory, where the input is the stride of the lines. */
typedef struct {
    Spot spots[WARP_SIZE];
} LaneSpots;
Handler run_lane_indices;

#endif
