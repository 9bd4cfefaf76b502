/* Changes of whole words and lines. Those of single bytes seldom get past a parser's first check. */
#include <ctype.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/status.h"
#include "fuzz.h"

/* clang-format off */
static const char *const odd_values[] = {
    "0", "1", "-1", "2", "3", "7", "33", "255", "65536", "2147483647", "4294967295", "9223372036854775807",
    "-9223372036854775808", "99999999999999999999", "0.5", "1e308", "1e-320", "",
    "null", "true", "\"\"", "[]", "{}", "[[]]", "{\"$float\":\"nan\"}", "{\"$float\":\"inf\"}",
};
/* clang-format on */

typedef struct {
    uint8_t *data;
    size_t size, capacity;
    unsigned seed;
} Input;

typedef struct {
    size_t start, end;
} Span;

static size_t below(Input *input, size_t bound) {
    return (size_t)rand_r(&input->seed) % bound;
}

static bool in_line(int c) {
    return c != '\n';
}

static bool in_word(int c) {
    return isalnum(c) || c == '_' || c == '%' || c == '$';
}

static bool in_dotted_word(int c) {
    return in_word(c) || c == '.';
}

static bool in_number(int c) {
    return isdigit(c) || c == '.';
}

/* The first run of such bytes from a random place on. */
static Span pick(Input *input, bool (*belongs)(int)) {
    Span span = {below(input, input->size), 0};
    while (span.start < input->size && !belongs(input->data[span.start]))
        span.start++;
    for (span.end = span.start; span.end < input->size && belongs(input->data[span.end]);)
        span.end++;
    while (span.start > 0 && belongs(input->data[span.start - 1]))
        span.start--;
    return span;
}

static void replace(Input *input, Span span, const void *text, size_t length) {
    size_t size = input->size - (span.end - span.start) + length;
    void *copy = size <= input->capacity ? malloc(length + 1) : NULL;
    if (!copy)
        return;
    memcpy(copy, text, length);
    memmove(input->data + span.start + length, input->data + span.end, input->size - span.end);
    memcpy(input->data + span.start, copy, length);
    input->size = size;
    free(copy);
}

static void borrow(Input *input, bool (*belongs)(int)) {
    Span from = pick(input, belongs);
    replace(input, pick(input, belongs), input->data + from.start, from.end - from.start);
}

static void repeat_line(Input *input) {
    Span from = pick(input, in_line), to = pick(input, in_line);
    replace(input, (Span){to.start, to.start}, input->data + from.start,
            from.end - from.start + (from.end < input->size));
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
    Input input = {data, size, capacity, seed};
    const char *odd = odd_values[below(&input, LENGTH(odd_values))];
    switch (size ? below(&input, 10) : SIZE_MAX) {
    case 0:
        borrow(&input, in_word);
        break;
    case 1:
        borrow(&input, in_dotted_word);
        break;
    case 2:
        repeat_line(&input);
        break;
    case 3:
        replace(&input, pick(&input, in_line), "", 0);
        break;
    case 4:
    case 5:
        replace(&input, pick(&input, in_number), odd, strlen(odd));
        break;
    default:
        return LLVMFuzzerMutate(data, size, capacity);
    }
    return input.size;
}
