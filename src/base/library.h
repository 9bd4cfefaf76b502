/* Shared libraries that are loaded on first use, and never unloaded. */
#ifndef CUDALAB_BASE_LIBRARY_H
#define CUDALAB_BASE_LIBRARY_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/status.h"

typedef struct {
    const char *name;
    void *slot; /* the address of the function pointer to set */
} Import;

/* STATUS_FORBIDDEN says that the library or one of the functions is missing. */
Status library_load(const char *path, const Import *imports, size_t count);

/* Starts as {.lock = PTHREAD_MUTEX_INITIALIZER}. */
typedef struct {
    pthread_mutex_t lock;
    bool done;
} Loading;

/* Calls `load`, on one thread at a time, unless it has succeeded before. A failure may pass, so it is not
 * kept.
 */
Status load_once(Loading *, Status (*load)(void));

#endif
