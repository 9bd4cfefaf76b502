/* For a device that cannot trace itself: stands between it and its callers, and logs their calls.
 *
 * In the logged events, `lane` is the stream that the call names, `bytes` is the event that it names, and
 * `call` is how many records the collector holds once it has returned. */
#ifndef CUDALAB_TRACE_CALL_LOG_H
#define CUDALAB_TRACE_CALL_LOG_H

#include "device.h"
#include "trace/timeline.h"

typedef struct {
    DeviceOps operations; /* first, so that a device's table leads here */
    const DeviceOps *inner;
    Timeline *timeline;
    Collector *collector; /* one that may be read at any time */
    bool capturing;
} CallLog;

void call_log_start(CallLog *, Device *, Collector *, Timeline *);
void call_log_stop(CallLog *, Device *);

#endif
