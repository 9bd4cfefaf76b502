/* Reads the compilers' own accounts of the files that they have read. Each function appends the paths to
 * `inputs`, each once and ending in a NUL. A path that is misread names no file, which stops the caching. */
#ifndef CUDALAB_COMPILE_INPUTS_H
#define CUDALAB_COMPILE_INPUTS_H

#include "base/text.h"

/* From the rule for make that nvcc's -MD writes. `source` is the name that the source gives itself. */
void inputs_from_rule(const char *rule, const char *source, Text *inputs);
/* From the raw listing of NVRTC's front end. */
void inputs_from_listing(const Text *listing, Text *inputs);

#endif
