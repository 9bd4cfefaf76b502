#include "base/elements.h"

#include "base/status.h"

/* The first name of each type is the one to print. */
static const struct {
    const char *name;
    ElementType type;
} names[] = {
    {"float", ELEMENT_FLOAT},
    {"double", ELEMENT_DOUBLE},
    {"half", ELEMENT_HALF},
    {"bfloat16", ELEMENT_BFLOAT16},
    {"int", ELEMENT_INT32},
    {"unsigned", ELEMENT_UINT32},
    {"int8_t", ELEMENT_INT8},
    {"uint8_t", ELEMENT_UINT8},
    {"int16_t", ELEMENT_INT16},
    {"uint16_t", ELEMENT_UINT16},
    {"int32_t", ELEMENT_INT32},
    {"uint32_t", ELEMENT_UINT32},
    {"int64_t", ELEMENT_INT64},
    {"uint64_t", ELEMENT_UINT64},
    {"__half", ELEMENT_HALF},
    {"__nv_bfloat16", ELEMENT_BFLOAT16},
    {"char", ELEMENT_INT8},
    {"signed char", ELEMENT_INT8},
    {"unsigned char", ELEMENT_UINT8},
    {"bool", ELEMENT_UINT8},
    {"short", ELEMENT_INT16},
    {"unsigned short", ELEMENT_UINT16},
    {"unsigned int", ELEMENT_UINT32},
    {"long", ELEMENT_INT64},
    {"long long", ELEMENT_INT64},
    {"unsigned long", ELEMENT_UINT64},
    {"unsigned long long", ELEMENT_UINT64},
    {"size_t", ELEMENT_UINT64},
};

const char *element_name(ElementType type) {
    size_t i = 0;
    while (names[i].type != type)
        i++;
    return names[i].name;
}

bool element_type_named(const char *name, ElementType *type) {
    for (size_t i = 0; i < LENGTH(names); i++) {
        if (strcmp(names[i].name, name) == 0) {
            *type = names[i].type;
            return true;
        }
    }
    return false;
}

/* The loops below are inlined once more for the commonest types, which removes every switch from them. */
#define LOOP static inline __attribute__((always_inline))

void elements_fill(void *base, ElementType type, size_t count, uint64_t bits) {
    for (size_t i = 0; i < count; i++)
        element_store(base, type, i, bits);
}

LOOP void generate_loop(void *base, ElementType type, size_t count, Generator generator) {
    for (size_t i = 0; i < count; i++)
        element_store(base, type, i, element_generate(type, &generator, i));
}

void elements_generate(void *base, ElementType type, size_t count, const Generator *generator) {
    if (type == ELEMENT_FLOAT)
        generate_loop(base, ELEMENT_FLOAT, count, *generator);
    else
        generate_loop(base, type, count, *generator);
}

LOOP Comparison compare_loop(const void *actual, ElementType actual_type, size_t count, const void *expected,
                             ElementType expected_type, size_t step, Tolerance tolerance) {
    Comparison total = EMPTY_COMPARISON;
    for (size_t i = 0; i < count; i++)
        element_compare(actual_type, element_load(actual, actual_type, i), expected_type,
                        element_load(expected, expected_type, i * step), tolerance, i, &total);
    return total;
}

Comparison elements_compare(const void *actual, ElementType actual_type, size_t count, const void *expected,
                            ElementType expected_type, size_t expected_count, Tolerance tolerance) {
    size_t step = expected_count == count;
    if (actual_type == ELEMENT_FLOAT && expected_type == ELEMENT_FLOAT)
        return compare_loop(actual, ELEMENT_FLOAT, count, expected, ELEMENT_FLOAT, step, tolerance);
    if (actual_type == ELEMENT_UINT64 && expected_type == ELEMENT_UINT64)
        return compare_loop(actual, ELEMENT_UINT64, count, expected, ELEMENT_UINT64, step, tolerance);
    return compare_loop(actual, actual_type, count, expected, expected_type, step, tolerance);
}
