/* A growing array of any type: `LIST(Record) records = {0};` */
#ifndef CUDALAB_BASE_LIST_H
#define CUDALAB_BASE_LIST_H

#include <stdlib.h>

#include "base/status.h"

#define LIST(Type)                                                                                           \
    struct {                                                                                                 \
        Type *items; /* NOLINT(bugprone-macro-parentheses): a type */                                        \
        size_t count, capacity;                                                                              \
    }

/* `items` is the address of the list's pointer. */
Status list_make_room(void *items, size_t *capacity, size_t count, size_t item_bytes);

/* Appends a value, and yields a Status. */
#define LIST_PUSH(list, ...)                                                                                 \
    (list_make_room(&(list)->items, &(list)->capacity, (list)->count, sizeof(__typeof__(*(list)->items)))    \
         ? STATUS_NO_MEMORY                                                                                  \
         : ((list)->items[(list)->count++] = (__VA_ARGS__), STATUS_OK))

#define LIST_FREE(list) (free((list)->items), (list)->items = NULL, (list)->count = (list)->capacity = 0)

#endif
