#ifndef CUDALAB_BASE_DEMANGLE_H
#define CUDALAB_BASE_DEMANGLE_H

/* The C++ spelling of a symbol, for the caller to free. A name that is not mangled, or that cannot be
 * read, comes back as it is. NULL where memory ran out. */
char *demangle(const char *name);

#endif
