/* The cache's files. They hold users' source, code that will be run and figures that will be believed, so
 * they are private. An entry is named by a digest, and one that is not whole is not found. */
#ifndef CUDALAB_COMPILE_STORE_H
#define CUDALAB_COMPILE_STORE_H

#include "base/hash.h"
#include "base/text.h"

/* Each is a folder, with a limit of its own. */
typedef enum { SHELF_KERNELS, SHELF_ROOFS, SHELF_COUNT } Shelf;

/* `content` starts empty. */
bool store_read(Shelf, Digest name, Text *content);
/* A cache that is turned off or cannot be written is no failure. */
void store_write(Shelf, Digest name, const void *bytes, size_t length);

#endif
