#include "runtime/clock.h"

#include <stdatomic.h>

#include "base/clock.h"
#include "trace/timeline.h"

enum { LEAST_COMPUTATION = 1000000 };

static _Atomic int64_t host;
static _Thread_local struct {
    bool is_inside;
    int64_t processor, host; /* when it last left a call */
} thread;

void clock_reach(int64_t time) {
    for (int64_t now = host; now < time && !atomic_compare_exchange_weak(&host, &now, time);)
        continue;
}

void clock_spend(double seconds) {
    host += nanoseconds(seconds);
}

void clock_enter(void) {
    int64_t computed = clock_nanoseconds(CLOCK_THREAD_CPUTIME_ID) - thread.processor;
    if (computed >= LEAST_COMPUTATION)
        clock_reach(thread.host + computed);
    thread.is_inside = true;
}

void clock_leave(void) {
    thread.is_inside = false;
    thread.processor = clock_nanoseconds(CLOCK_THREAD_CPUTIME_ID);
    thread.host = host;
}

void clock_start_at(int64_t time) {
    host = time;
    clock_leave();
}

/* Outside a call it ticks, so that the end of a range comes before the next call. */
int64_t timeline_now(void) {
    if (thread.is_inside)
        return host;
    clock_enter();
    int64_t now = host++;
    clock_leave();
    return now;
}
