#include "runtime/call.h"

#include <errno.h>

#include "runtime/clock.h"
#include "runtime/refusal.h"
#include "runtime/streams.h"
#include "runtime/tracer.h"

_Thread_local cudaError_t last_error;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local unsigned depth; /* above 1 in a host function, which may not call CUDA */
static int64_t started;
static int outer_errno;

void call_lock(void) {
    if (depth++ == 0)
        pthread_mutex_lock(&lock);
}

void call_unlock(void) {
    if (--depth == 0)
        pthread_mutex_unlock(&lock);
}

cudaError_t call_begin(CallKind kind) {
    call_lock();
    if (depth > 1)
        return kind == CALL_QUERY ? cudaSuccess : cudaErrorNotPermitted;
    outer_errno = errno;
    clock_enter();
    started = timeline_now();
    runtime.call++;
    default_is_per_thread = kind == CALL_PER_THREAD;
    if (!runtime.device) {
        CHECK(runtime_open());
        tracer_add_device();
    }
    return runtime.fault_is_seen && kind != CALL_QUERY ? runtime.fault : cudaSuccess;
}

/* As on a GPU, the trace leaves out the calls that only ask or set something. They take no time here. */
cudaError_t call_end(const char *name, cudaError_t error) {
    if (depth == 1) { /* on a GPU, a host function has a thread of its own */
        last_error = error && error != cudaErrorNotReady ? error : last_error;
        refusal_tell(name, error);
        if (timeline_now() > started)
            tracer_add_call(name, started);
        clock_leave();
        errno = outer_errno;
    }
    call_unlock();
    return error;
}
