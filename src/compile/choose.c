/* Which compiler takes a request. NVRTC is ten times as fast as nvcc, and refuses host code and its headers.
 */
#include <string.h>

#include "compile/steps.h"

/* Whether the line of the log's first error starts with `origin`. */
static bool first_error_is_from(const char *log, const char *origin) {
    const char *at = strstr(log, " error");
    while (at && at[6] != ':' && at[6] != ' ')
        at = strstr(at + 1, " error");
    while (at && at > log && at[-1] != '\n')
        at--;
    return at && strncmp(at, origin, strlen(origin)) == 0;
}

/* nvcc would do no better with a name that means no kernel, or with a kernel that is too large. */
static bool is_final(const CompileResult *result) {
    const char *log = text_string(&result->parts[PART_LOG]);
    return result->compiled || first_error_is_from(log, NAME_MAP) || first_error_is_from(log, "ptxas");
}

/* Where both fail, nvcc's errors are the real ones, unless it never came to read the source. */
static Status try_nvcc(const CompileRequest *request, Interrupt interrupt, CompileResult *result) {
    CompileResult second = {.lists_inputs = result->lists_inputs};
    Status status = nvcc_compile(request, interrupt, &second);
    const char *refusal = status == STATUS_FORBIDDEN
                              ? failure_message()
                              : strstr(text_string(&second.parts[PART_LOG]), "nvcc fatal");
    if (refusal && !second.compiled) {
        text_format(&result->parts[PART_LOG],
                    "\nThat is from NVRTC, which takes no host code. nvcc could not try: %s", refusal);
        free_parts(&second);
        return STATUS_OK;
    }
    free_parts(result);
    memcpy(result->parts, second.parts, sizeof second.parts);
    result->inputs = second.inputs;
    result->compiled = second.compiled;
    return status;
}

Status compile_afresh(const CompileRequest *request, Interrupt interrupt, CompileResult *result) {
    if (request->compiler != COMPILER_AUTO && request->compiler != COMPILER_NVRTC)
        return nvcc_compile(request, interrupt, result);
    text_format(&result->parts[PART_COMPILER], "nvrtc");
    TRY(nvrtc_compile(request, result));
    return request->compiler == COMPILER_NVRTC || is_final(result) ? STATUS_OK
                                                                   : try_nvcc(request, interrupt, result);
}
