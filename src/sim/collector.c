/* The collector of counts. Its records keep their own copies of names, as a module may go before they do. */
#include "sim/simulator.h"

struct SimCollector {
    Collector collector;
    Simulator *simulator;
    bool in_span;
    size_t span;
    LIST(Record) records;
    LIST(char *) strings;
};

bool collector_is_in_span(const SimCollector *collector) {
    return collector && collector->in_span;
}

static Status keep_string(SimCollector *collector, const char *text, const char **kept) {
    for (size_t i = collector->strings.count; i-- > 0;) {
        *kept = collector->strings.items[i];
        if (strcmp(*kept, text) == 0)
            return STATUS_OK;
    }
    char *copy = strdup(text);
    if (!copy || LIST_PUSH(&collector->strings, copy) != STATUS_OK) {
        free(copy);
        return fail_no_memory();
    }
    *kept = copy;
    return STATUS_OK;
}

static void add_counts(LineCounts *line, const Op *op, const uint64_t *counts) {
    if (op->flags & FLAG_UNCOUNTED)
        return;
    for (unsigned kind = 0; kind < COUNT_KIND_COUNT; kind++)
        line->counts[kind] += counts[kind];
    CountKind precision = op->type == TYPE_F64   ? COUNT_flops_fp64
                          : op->type == TYPE_F32 ? COUNT_flops_fp32
                                                 : COUNT_flops_fp16;
    line->counts[precision] += op->flops * counts[COUNT_thread_instructions];
}

typedef LIST(LineCounts) Lines;

static Status sum_by_line(SimCollector *collector, const Program *program, Counts *counts, Lines *lines) {
    for (const Op *op = program->ops.items; op < program->ops.items + program->ops.count; op++) {
        if (!counts[op->pc][COUNT_instructions])
            continue;
        size_t after = lines->count;
        while (after &&
               (lines->items[after - 1].line != op->line || lines->items[after - 1].file != op->file))
            after--;
        if (!after) {
            TRY(LIST_PUSH(lines, (LineCounts){.file = op->file, .line = op->line}));
            after = lines->count;
        }
        add_counts(&lines->items[after - 1], op, counts[op->pc]);
    }
    for (size_t i = 0; i < lines->count; i++)
        if (lines->items[i].file)
            TRY(keep_string(collector, lines->items[i].file, &lines->items[i].file));
    return STATUS_OK;
}

static Status describe_launch(SimCollector *collector, const Grid *grid, Counts *counts, Record *record) {
    record->kind = RECORD_KERNEL;
    record->grid = grid->size;
    record->block = grid->block_size;
    record->shared_bytes = grid->program->static_shared_bytes + grid->dynamic_shared_bytes;
    record->dram_read_bytes = collector->simulator->cache.read_bytes;
    record->dram_write_bytes = collector->simulator->cache.write_bytes;
    TRY(keep_string(collector, grid->program->name, &record->name));
    Lines lines = {0};
    Status status = sum_by_line(collector, grid->program, counts, &lines);
    record->lines = lines.items;
    record->line_count = lines.count;
    return status;
}

Status collector_record(SimCollector *collector, const Operation *operation, Counts *counts) {
    Record record = {.span = collector->span, .stream = operation->stream};
    Status status = STATUS_OK;
    if (operation->kind == OPERATION_LAUNCH) {
        status = describe_launch(collector, &operation->grid, counts, &record);
    } else {
        record.kind = operation->kind == OPERATION_COPY ? RECORD_COPY : RECORD_FILL;
        record.bytes = view_bytes(operation->to);
        record.from = operation->from.memory;
        record.to = operation->to.memory;
    }
    if (status == STATUS_OK)
        status = LIST_PUSH(&collector->records, record);
    if (status != STATUS_OK)
        free((void *)record.lines);
    return status;
}

static Status begin_span(Collector *collector, StreamHandle *stream, bool one_launch) {
    (void)stream, (void)one_launch;
    ((SimCollector *)collector)->in_span = true;
    return STATUS_OK;
}

static Status end_span(Collector *collector, StreamHandle *stream) {
    (void)stream;
    ((SimCollector *)collector)->in_span = false;
    ((SimCollector *)collector)->span++;
    return STATUS_OK;
}

static Status end_pass(Collector *collector, bool *again) {
    (void)collector;
    *again = false;
    return STATUS_OK;
}

static Status read_records(Collector *collector, const Record **records, size_t *count) {
    *records = ((SimCollector *)collector)->records.items;
    *count = ((SimCollector *)collector)->records.count;
    return STATUS_OK;
}

static void close_collector(Collector *base) {
    SimCollector *collector = (SimCollector *)base;
    for (size_t i = 0; i < collector->records.count; i++)
        free((void *)collector->records.items[i].lines);
    for (size_t i = 0; i < collector->strings.count; i++)
        free(collector->strings.items[i]);
    LIST_FREE(&collector->records);
    LIST_FREE(&collector->strings);
    collector->simulator->collector = NULL;
    free(collector);
}

static const CollectorOps collector_ops = {begin_span, end_span, end_pass, read_records, close_collector};

Status sim_open_collector(Device *device, const CollectRequest *request, Collector **result) {
    Simulator *simulator = (Simulator *)device;
    if (request->kind != COLLECT_COUNTS)
        return fail(STATUS_FORBIDDEN, "a simulated device has no clock and no hardware counters. Use a GPU");
    if (request->wanted)
        return fail(STATUS_FAILED, "a simulated device reports every launch, not a selection");
    if (simulator->collector)
        return fail(STATUS_FAILED, "another collector is open");
    SimCollector *collector = calloc(1, sizeof *collector);
    if (!collector)
        return fail_no_memory();
    collector->collector = (Collector){&collector_ops, "simulation", (1U << COUNT_KIND_COUNT) - 1};
    collector->simulator = simulator;
    simulator->collector = collector;
    *result = &collector->collector;
    return STATUS_OK;
}
