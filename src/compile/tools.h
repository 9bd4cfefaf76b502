/* Runs the toolkit's programs, each in a scratch folder and without a shell. */
#ifndef CUDALAB_COMPILE_TOOLS_H
#define CUDALAB_COMPILE_TOOLS_H

#include <limits.h>

#include "base/interrupt.h"
#include "base/text.h"
#include "compile/leftovers.h"

/* Whether a shell would take the text as one word, and as it is. */
bool is_plain_word(const char *text);

/* The path of the first program of this name on PATH. */
bool find_on_path(const char *name, char path[static PATH_MAX]);
/* The path of "nvcc" or "ptxas": the toolkit's, or else one on PATH. CUDALAB_NVCC names another nvcc,
 * or with 0 none. STATUS_FORBIDDEN where there is none. */
Status find_tool(const char *name, char path[static PATH_MAX]);

/* A private folder. It must stay at its address while it is open. */
typedef struct {
    char path[PATH_MAX]; /* a plain word; "" unless it is open */
    Leftover leftover;
} Scratch;

Status scratch_open(Scratch *folder);
/* Deletes it, with all that it holds. */
void scratch_close(Scratch *folder);
Status scratch_write(const Scratch *folder, const char *name, const void *bytes, size_t length);
Status scratch_read(const Scratch *folder, const char *name, Text *content);
/* False where its disk is so full that a file in it may have been cut short. */
bool scratch_has_room(const Scratch *folder);

/* Runs words[0] in the folder, and appends what it prints to `log`. An interrupt kills it and its children.
 */
Status run_tool(const char *const *words, const Scratch *folder, Interrupt, Text *log, bool *succeeded);
/* Appends nvdisasm's listing, with source lines, inlining and encodings. STATUS_FORBIDDEN where there is no
 * nvdisasm. */
Status disassemble(const void *cubin, size_t bytes, Interrupt, Text *listing);

#endif
