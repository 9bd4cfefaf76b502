/* The steps of one compile job. */
#ifndef CUDALAB_COMPILE_STEPS_H
#define CUDALAB_COMPILE_STEPS_H

#include "compile/compile.h"

/* The file that an error in one of the expressions is reported in. */
#define NAME_MAP "__nv_name_map"

static inline void free_parts(CompileResult *result) {
    for (int part = 0; part < PART_COUNT; part++)
        text_free(&result->parts[part]);
    text_free(&result->inputs);
}

/* Appends what tells this NVRTC from another, without loading it. */
Status nvrtc_identify(Text *identity);
Status nvrtc_compile(const CompileRequest *, CompileResult *);

/* The same for nvcc, ptxas and the host compiler, any of which may be missing. */
void nvcc_identify(Text *identity);
/* STATUS_FORBIDDEN says that the program is missing, or cannot be given these options. */
Status nvcc_compile(const CompileRequest *, Interrupt, CompileResult *);

Status compile_afresh(const CompileRequest *, Interrupt, CompileResult *);

typedef struct {
    bool needs_inputs;   /* a macro names a header, which only the compiler can follow */
    bool is_blind;       /* the result may depend on files that even the compiler would not list */
    int64_t last_change; /* of any header, in nanoseconds since 1970 */
} Survey;

/* Appends to `key` the content of every header that the request can include, and to `headers` the paths of
 * the user's. `inputs` is empty, or those of an earlier compile of the request. */
Survey survey_headers(const CompileRequest *, const Text *inputs, Text *key, Text *headers);
/* The same without inputs. False where that may not be all of them. */
bool scan_headers(const CompileRequest *, Text *key, Text *headers);

/* Takes the result from the cache, or compiles and stores it. A cache that cannot be used is no failure. */
Status compile_through_cache(const CompileRequest *, Interrupt, CompileResult *);

#endif
