/* A hash table from two words to a position in some list. */
#ifndef CUDALAB_SIM_DECODE_LOOKUP_H
#define CUDALAB_SIM_DECODE_LOOKUP_H

#include <stddef.h>
#include <stdint.h>

#include "base/status.h"

typedef struct {
    uint64_t first;
    uint32_t second;
} Key;

/* It starts zeroed. */
typedef struct {
    struct LookupEntry *entries;
    size_t count, capacity;
} Lookup;

/* The value last set for the key, or 0. */
uint32_t lookup_get(const Lookup *, Key);
/* The value is not 0. */
Status lookup_set(Lookup *, Key, uint32_t value);
void lookup_free(Lookup *);

#endif
