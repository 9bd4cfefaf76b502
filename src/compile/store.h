/* The folder of the cache's entries. They hold users' source and code that will be run, so it is private. */
#ifndef CUDALAB_COMPILE_STORE_H
#define CUDALAB_COMPILE_STORE_H

#include <stdbool.h>
#include <stddef.h>

/* Makes the folder if need be. False where it is another user's, or cannot be closed to others. */
bool store_open(const char *folder);
/* Marks an entry as used now. */
void store_touch(const char *path);
/* After an entry of this size is written: deletes the least recently used where the folder is over its limit.
 */
void store_trim(const char *folder, size_t added);

#endif
