/* Carries undefined values between memory and registers. Shared memory starts unwritten, and global memory
 * where the host says so. A store of a mere copy leaves its bytes unwritten in turn, so that padding, halos
 * and the unused part of a tile may be moved about freely. */
#ifndef CUDALAB_SIM_RUN_UNWRITTEN_H
#define CUDALAB_SIM_RUN_UNWRITTEN_H

#include "sim/content.h"
#include "sim/run/request.h"

void unwritten_start_block(Block *);
/* Now and then, to notice that all of shared memory has been written. */
void unwritten_review_shared(Block *);
void unwritten_check_access(Warp *, const Op *, const Request *);
/* A bit for each undefined one among 16 aligned bytes of shared memory; and the Cause of such a byte. */
uint32_t unwritten_shared_gaps(const Warp *, uint32_t address);
uint32_t unwritten_shared_cause(Warp *, const Op *, uint32_t address);
/* For the parameters and results of a call. */
void unwritten_copy_local(Warp *, unsigned lane, uint32_t to, uint32_t from, uint32_t bytes);
/* For what printf reads on a lane's behalf. */
void unwritten_check_printed(Warp *, const Op *, unsigned lane, uint64_t local_address, unsigned bytes);

/* For every access of a watched launch. */
INLINE void unwritten_access(Warp *warp, const Op *op, const Request *request) {
    bool has_gaps = request->space == SPACE_SHARED  ? warp->block->shared_has_gaps
                    : request->space == SPACE_LOCAL ? warp->local_causes.count > 0
                    : request->space == SPACE_PARAM
                        ? false
                        : !request->allocation || content_has_gaps(request->allocation);
    if (has_gaps || (warp->frame->taints && request->kind != ACCESS_READ))
        unwritten_check_access(warp, op, request);
}

#endif
