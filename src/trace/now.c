/* The clock of traces, alone in its file: the library of src/runtime has an estimated one in its place. */
#include "base/clock.h"
#include "trace/timeline.h"

int64_t timeline_now(void) {
    return clock_nanoseconds(CLOCK_MONOTONIC);
}
