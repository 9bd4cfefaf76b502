/* Runs the toolkit's programs, each in a scratch folder and without a shell. */
#ifndef CUDALAB_COMPILE_TOOLS_H
#define CUDALAB_COMPILE_TOOLS_H

#include "base/interrupt.h"
#include "base/text.h"

/* Whether a shell would take the text as one word, and as it is. */
bool is_plain_word(const char *text);

/* Appends the path of the first program of this name on PATH. */
bool find_on_path(const char *name, Text *path);
/* Appends the path of "nvcc" or "ptxas": the toolkit's, or else one on PATH. CUDALAB_NVCC names another nvcc,
 * or with 0 none. STATUS_FORBIDDEN where there is none. */
Status find_tool(const char *name, Text *path);

/* Makes a private folder, whose path is a plain word. */
Status scratch_open(Text *folder);
/* Deletes it, with all that it holds. */
void scratch_close(Text *folder);
Status scratch_write(const Text *folder, const char *name, const void *bytes, size_t length);
Status scratch_read(const Text *folder, const char *name, Text *content);

/* Runs words[0] in the folder, and appends what it prints to `log`. An interrupt kills it and its children.
 */
Status run_tool(const char *const *words, const Text *folder, Interrupt, Text *log, bool *succeeded);

#endif
