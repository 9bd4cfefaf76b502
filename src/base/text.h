/* A growing run of bytes. It always ends in a NUL, and may hold more of them. */
#ifndef CUDALAB_BASE_TEXT_H
#define CUDALAB_BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>

#include "base/status.h"

/* Starts as {0}. A failed append is remembered, so that a series of them needs one check, at its end. */
typedef struct {
    char *bytes;
    size_t length, capacity;
    bool failed;
} Text;

/* Adds `length` bytes for the caller to fill in. NULL where memory ran out. */
char *text_extend(Text *, size_t length);
void text_append(Text *, const void *bytes, size_t length);
void text_format(Text *, const char *format, ...) __attribute__((format(printf, 2, 3)));
void text_truncate(Text *, size_t length);
Status text_status(const Text *);
const char *text_string(const Text *); /* never NULL */
void text_free(Text *);

#endif
