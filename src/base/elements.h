/* The element types of arrays, and whole-array operations on memory that the host can address. */
#ifndef CUDALAB_BASE_ELEMENTS_H
#define CUDALAB_BASE_ELEMENTS_H

#include <stddef.h>

#include "base/element_math.h"

#define EMPTY_COMPARISON ((Comparison){.first_mismatch = UINT64_MAX})

/* The name that cudalab prints: "float", "int", "uint8_t". */
const char *element_name(ElementType);
/* Takes those names, and C's other spellings of the same types. */
bool element_type_named(const char *name, ElementType *type);

static inline void *host_pointer(uint64_t address) {
    return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr): addresses are unified */
}

void elements_fill(void *base, ElementType, size_t count, uint64_t bits);
void elements_generate(void *base, ElementType, size_t count, const Generator *);
/* `expected_count` is `count`, or 1 to hold every element against the same value. */
Comparison elements_compare(const void *actual, ElementType actual_type, size_t count, const void *expected,
                            ElementType expected_type, size_t expected_count, Tolerance);

#endif
