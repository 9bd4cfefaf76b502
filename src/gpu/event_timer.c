/* The timer for where CUPTI cannot be had: an event at each end of a span. A single launch is also held
 * behind a gate until both events are issued, which keeps the host's delays out of its time. */
#include "base/list.h"
#include "gpu/gpu.h"

typedef struct {
    EventHandle *begin, *end;
} Span;

typedef struct {
    Collector collector;
    Gpu *gpu;
    uint64_t gate;    /* the address of a pinned word */
    uint32_t awaited; /* the value that opens it */
    bool one_launch;
    LIST(Span) spans;
    LIST(Record) records;
} EventTimer;

static void open_gate(EventTimer *timer) {
    __atomic_store_n((uint32_t *)host_pointer(timer->gate), timer->awaited, __ATOMIC_RELEASE);
}

static Status record_begin(EventTimer *timer, StreamHandle *stream) {
    IN_CONTEXT(timer->gpu);
    TRY(LIST_PUSH(&timer->spans, (Span){0}));
    if (timer->one_launch)
        TRY_CUDA(cu.StreamWaitValue32(stream_of(stream)->handle, timer->gate, ++timer->awaited,
                                      CU_STREAM_WAIT_VALUE_GEQ),
                 "gate the stream");
    else
        TRY(gpu_synchronize(&timer->gpu->device));
    return gpu_record_event(&timer->gpu->device, stream, &timer->spans.items[timer->spans.count - 1].begin);
}

/* Whatever fails, the gate opens: the next wait for the stream would never end. */
static Status begin_span(Collector *collector, StreamHandle *stream, bool one_launch) {
    EventTimer *timer = (EventTimer *)collector;
    timer->one_launch = one_launch;
    Status status = record_begin(timer, stream);
    if (status != STATUS_OK)
        open_gate(timer);
    return status;
}

static Status record_end(EventTimer *timer, StreamHandle *stream) {
    Gpu *gpu = timer->gpu;
    IN_CONTEXT(gpu);
    for (Stream *other = gpu->streams; other && !timer->one_launch; other = other->next) {
        if (other->busy && other != stream_of(stream))
            TRY(follow_stream(gpu, stream_of(stream), other));
    }
    return gpu_record_event(&gpu->device, stream, &timer->spans.items[timer->spans.count - 1].end);
}

static Status end_span(Collector *collector, StreamHandle *stream) {
    EventTimer *timer = (EventTimer *)collector;
    Status status = record_end(timer, stream);
    open_gate(timer);
    TRY(status);
    return timer->one_launch ? STATUS_OK : gpu_synchronize(&timer->gpu->device);
}

static Status end_pass(Collector *collector, bool *again) {
    (void)collector;
    *again = false;
    return STATUS_OK;
}

static void forget_spans(EventTimer *timer) {
    for (size_t i = 0; i < timer->spans.count; i++) {
        if (timer->spans.items[i].begin)
            gpu_destroy_event(&timer->gpu->device, timer->spans.items[i].begin);
        if (timer->spans.items[i].end)
            gpu_destroy_event(&timer->gpu->device, timer->spans.items[i].end);
    }
    timer->spans.count = 0;
}

static Status read_records(Collector *collector, const Record **records, size_t *count) {
    EventTimer *timer = (EventTimer *)collector;
    timer->records.count = 0;
    for (size_t i = 0; i < timer->spans.count; i++) {
        Record record = {.kind = RECORD_SPAN, .span = i};
        Span span = timer->spans.items[i];
        TRY(gpu_elapsed(&timer->gpu->device, span.begin, span.end, &record.end));
        TRY(LIST_PUSH(&timer->records, record));
    }
    forget_spans(timer);
    *records = timer->records.items;
    *count = timer->records.count;
    return STATUS_OK;
}

static void close_timer(Collector *collector) {
    EventTimer *timer = (EventTimer *)collector;
    open_gate(timer);
    forget_spans(timer);
    gpu_release(&timer->gpu->device, MEMORY_PINNED, timer->gate);
    LIST_FREE(&timer->spans);
    LIST_FREE(&timer->records);
    free(timer);
}

Status open_event_timer(Gpu *gpu, Collector **collector) {
    static const CollectorOps operations = {begin_span, end_span, end_pass, read_records, close_timer};
    uint64_t gate;
    TRY(gpu_allocate(&gpu->device, MEMORY_PINNED, sizeof(uint32_t), &gate));
    EventTimer *timer = malloc(sizeof *timer);
    if (!timer) {
        gpu_release(&gpu->device, MEMORY_PINNED, gate);
        return fail_no_memory();
    }
    *timer = (EventTimer){{&operations, "events", 0}, gpu, .gate = gate};
    *collector = &timer->collector;
    return STATUS_OK;
}
