/* Signal handlers and the environment belong to whoever owns the process. That is cudalab only in its own
 * interpreter. */
#ifndef CUDALAB_BASE_PROCESS_H
#define CUDALAB_BASE_PROCESS_H

#include <stdbool.h>

bool process_is_ours(void);

#endif
