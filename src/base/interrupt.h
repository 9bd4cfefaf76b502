#ifndef CUDALAB_BASE_INTERRUPT_H
#define CUDALAB_BASE_INTERRUPT_H

#include <stdbool.h>

#include "base/status.h"

/* Asked, on the calling thread alone, during long waits. True ends the wait with STATUS_INTERRUPTED. */
typedef struct {
    bool (*pending)(void *context);
    void *context;
} Interrupt;

static inline Status check_interrupt(Interrupt interrupt) {
    if (interrupt.pending && interrupt.pending(interrupt.context))
        return fail(STATUS_INTERRUPTED, "interrupted!");
    return STATUS_OK;
}

#endif
