#include "sim/decode/lookup.h"

#include <stdlib.h>

enum { FIRST_CAPACITY = 64 };

struct LookupEntry {
    uint64_t first;
    uint32_t second, value;
};

/* The key's entry, or the empty one where it belongs. */
static struct LookupEntry *entry_of(const Lookup *lookup, Key key) {
    const uint64_t golden = 0x9E3779B97F4A7C15ULL;
    uint64_t mixed = (key.first ^ key.first >> 32) * golden;
    for (size_t at = ((mixed ^ mixed >> 32) + key.second) * golden >> 32;; at++) {
        struct LookupEntry *entry = &lookup->entries[at & (lookup->capacity - 1)];
        if (!entry->value || (entry->first == key.first && entry->second == key.second))
            return entry;
    }
}

static Status grow(Lookup *lookup) {
    Lookup larger = {.count = lookup->count,
                     .capacity = lookup->capacity ? 2 * lookup->capacity : FIRST_CAPACITY};
    larger.entries = calloc(larger.capacity, sizeof *larger.entries);
    if (!larger.entries)
        return fail_no_memory();
    for (size_t i = 0; i < lookup->capacity; i++) {
        struct LookupEntry entry = lookup->entries[i];
        if (entry.value)
            *entry_of(&larger, (Key){entry.first, entry.second}) = entry;
    }
    free(lookup->entries);
    *lookup = larger;
    return STATUS_OK;
}

uint32_t lookup_get(const Lookup *lookup, Key key) {
    return lookup->entries ? entry_of(lookup, key)->value : 0;
}

Status lookup_set(Lookup *lookup, Key key, uint32_t value) {
    if (2 * lookup->count >= lookup->capacity)
        TRY(grow(lookup));
    struct LookupEntry *entry = entry_of(lookup, key);
    lookup->count += !entry->value;
    *entry = (struct LookupEntry){key.first, key.second, value};
    return STATUS_OK;
}

void lookup_free(Lookup *lookup) {
    free(lookup->entries);
}
