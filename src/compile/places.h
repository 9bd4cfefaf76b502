#ifndef CUDALAB_COMPILE_PLACES_H
#define CUDALAB_COMPILE_PLACES_H

/* Turns a path from line information back into the file's own, in place, and returns it. */
char *restore_path(char *path);

#endif
