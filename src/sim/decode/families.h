/* The instructions that have modifiers and operands of their own. Each family has a file here that reads
 * them, and one in sim/ops that runs them. */
#ifndef CUDALAB_SIM_DECODE_FAMILIES_H
#define CUDALAB_SIM_DECODE_FAMILIES_H

#include "sim/decode/operands.h"

/* Takes a draft that has its guard and its mnemonic, reads up to the ";", and emits. */
typedef Status Family(Decoder *, Op);

Family decode_mma, decode_wmma, decode_matrix_move, decode_texture, decode_surface;

Family decode_mbarrier, decode_cluster_barrier, decode_proxy_fence, decode_group, decode_hint; /* waits.c */
Family decode_copy, decode_remote_store, decode_bulk_copy;                                     /* copies.c */
Family decode_map_change, decode_map_copy; /* tensor_maps.c */
Family decode_wgmma, decode_wgmma_fence, decode_wgmma_group;

Family *family_of(const char *mnemonic); /* or NULL */

/* Whether the mnemonic has that word between its dots. */
bool has_modifier(const Op *, const char *word);
/* The types among its words, in their order. Returns how many it has given. */
unsigned types_of(const Op *, Type *types, unsigned room);

#endif
