#include "runtime/state.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "sim/sim.h"

Runtime runtime;

static long model = -1;
static char mark[PATH_MAX];

/* Before the program can change its environment. */
__attribute__((constructor)) static void read_settings(void) {
    char *rest = getenv(RUNTIME_VARIABLE);
    if (!rest)
        return;
    model = strtol(rest, &rest, 10);
    for (int unit = 0; unit < PRECISION_COUNT; unit++)
        runtime.peaks[unit] = (double)strtoull(rest, &rest, 10);
    format_path(mark, "%s", rest + (*rest == ' '));
}

cudaError_t runtime_open(void) {
    if (model < 0) {
        tell("this program was built for the simulator, and " RUNTIME_VARIABLE " is not in its environment. "
             "Start it with cudalab run");
        return cudaErrorNoDevice;
    }
    return error_of(sim_backend.open((int)model, NULL, (Interrupt){0}, &runtime.device));
}

void tell(const char *format, ...) {
    char line[FAILURE_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    fflush(stdout);
    dprintf(STDERR_FILENO, "cudalab: %s\n", line);
}

cudaError_t condemn(cudaError_t error) {
    static char last[FAILURE_MESSAGE_BYTES];
    if (strcmp(last, failure_message()) == 0) /* a loop that ignores the error would fill the screen */
        return error;
    snprintf(last, sizeof last, "%s", failure_message());
    tell("%s", last);
    int file = open(mark, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (file >= 0)
        close(file);
    return error;
}

/* By the words that follow the place in the simulator's report. What a GPU would not notice is a failed
 * launch. */
static const struct {
    const char *words;
    cudaError_t error;
} faults[] = {
    {"): assertion '", cudaErrorAssert},
    {"): misaligned", cudaErrorMisalignedAddress},
    {"): out-of-bounds", cudaErrorIllegalAddress},
    {"): stack overflow", cudaErrorIllegalAddress},
};

/* What a report means in a program, by its last words. */
static const struct {
    const char *words, *advice;
} hints[] = {
    {"far from any array",
     "If the index is right, the pointer is the host's or has been freed. A kernel needs memory from "
     "cudaMalloc or cudaMallocManaged, also behind a reference or a struct's pointer"},
    {"as the launch's 'shared' gives it", "That is the third value in <<<grid, block, bytes>>>"},
};

static void add_hint(void) {
    char report[FAILURE_MESSAGE_BYTES];
    snprintf(report, sizeof report, "%s", failure_message());
    for (size_t i = 0; i < LENGTH(hints); i++) {
        const char *found = strstr(report, hints[i].words);
        if (found && !found[strlen(hints[i].words)])
            set_failure_message("%s. %s", report, hints[i].advice);
    }
}

void note_fault(Status status) {
    cudaError_t error = status == STATUS_TIMEOUT ? cudaErrorLaunchTimeout : cudaErrorLaunchFailure;
    for (size_t i = 0; i < LENGTH(faults); i++)
        error = strstr(failure_message(), faults[i].words) ? faults[i].error : error;
    add_hint();
    runtime.fault = condemn(error);
}

cudaError_t see_fault(void) {
    runtime.fault_is_seen = runtime.fault != cudaSuccess;
    return runtime.fault;
}
