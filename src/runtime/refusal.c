#include "runtime/refusal.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/names.h"

static struct {
    cudaError_t error;
    const char *format;
    char reason[FAILURE_MESSAGE_BYTES];
} last;

cudaError_t refusal_note(cudaError_t error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(last.reason, sizeof last.reason, format, arguments);
    va_end(arguments);
    last.format = format;
    return last.error = error;
}

void refusal_tell(const char *call, cudaError_t error) {
    static Names told;
    if (error && error == last.error && !names_has(&told, last.format)) {
        names_keep(&told, last.format);
        tell("%s failed with %s: %s", call, cudaGetErrorName(error), last.reason);
    }
    last.error = cudaSuccess;
}
