/* Finds the parts of the CUDA toolkit at run time. */
#ifndef CUDALAB_BASE_TOOLKIT_H
#define CUDALAB_BASE_TOOLKIT_H

#include "base/text.h"

/* The first of these that holds NVRTC: CUDA_HOME, `toolkit` beside the module, the toolkit of the build, that
 * of the nvcc on PATH, the usual folders, and conda's. NULL where none does. */
const char *toolkit_root(void);
/* Appends the path of a library, such as "libcupti". STATUS_FORBIDDEN where the toolkit lacks it. */
Status toolkit_library(const char *name, Text *path);
/* Its folders of headers, with a NULL after the last. */
const char *const *toolkit_includes(void);

#endif
