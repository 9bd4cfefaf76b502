#include "base/process.h"

#include <stddef.h>

/* The interpreter defines and exports it. */
extern const bool cudalab_owns_process __attribute__((weak, visibility("default")));

bool process_is_ours(void) {
    return &cudalab_owns_process != NULL;
}
