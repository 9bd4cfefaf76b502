#include "cupti/sampler.h"

#include "cupti/attach.h"
#include "cupti/lines.h"

#define STALL_PREFIX "smsp__pcsamp_warps_issue_stalled_"

enum { MOST_REASONS = 64, BUFFER_PCS = 4096, SCRATCH_BYTES = 16 << 20, HARDWARE_BYTES = 64 << 20 };

typedef struct {
    uint32_t checksum, count;
    uint64_t offset;
    const char *function, *reason;
} Sample;

typedef struct {
    Collector collector;
    Target *target;
    bool attached, enabled, running;
    size_t reason_count;
    uint32_t reasons[MOST_REASONS];
    char reason_names[MOST_REASONS][CUPTI_STALL_REASON_STRING_SIZE];
    CUpti_PCSamplingData data;
    CUpti_PCSamplingPCData pcs[BUFFER_PCS];
    CUpti_PCSamplingStallReason stalls[BUFFER_PCS][MOST_REASONS];
    Names names;
    LineFinder finder;
    LIST(Sample) samples;
    LIST(LineCounts) lines;
    Record record;
} Sampler;

#define SAMPLING_PARAMS(Name, variable, ...)                                                                 \
    CUpti_PCSampling##Name##Params variable = {                                                              \
        .size = CUpti_PCSampling##Name##ParamsSize, .ctx = self->target->context->handle, __VA_ARGS__}

static Status list_reasons(Sampler *self) {
    SAMPLING_PARAMS(GetNumStallReasons, count, .numStallReasons = &self->reason_count);
    TRY_CUPTI(cupti.PCSamplingGetNumStallReasons(&count), "list the stall reasons");
    if (self->reason_count > MOST_REASONS)
        return fail(STATUS_FAILED, "this GPU has more than %d stall reasons", MOST_REASONS);
    char *names[MOST_REASONS];
    for (size_t i = 0; i < MOST_REASONS; i++)
        names[i] = self->reason_names[i];
    SAMPLING_PARAMS(GetStallReasons, list, .numStallReasons = self->reason_count,
                    .stallReasonIndex = self->reasons, .stallReasons = names);
    return cupti_check(cupti.PCSamplingGetStallReasons(&list), "list the stall reasons");
}

static Status configure(Sampler *self, unsigned period) {
    self->data = (CUpti_PCSamplingData){sizeof self->data, BUFFER_PCS, .pPcData = self->pcs};
    for (size_t i = 0; i < BUFFER_PCS; i++)
        self->pcs[i] = (CUpti_PCSamplingPCData){sizeof *self->pcs, .stallReason = self->stalls[i]};
#define SETTING(name, field, ...)                                                                            \
    {                                                                                                        \
        CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_##name, .attributeData.field = { __VA_ARGS__ }             \
    }
    CUpti_PCSamplingConfigurationInfo settings[] = {
        SETTING(SAMPLING_PERIOD, samplingPeriodData, period),
        SETTING(STALL_REASON, stallReasonData, self->reason_count, self->reasons),
        SETTING(SCRATCH_BUFFER_SIZE, scratchBufferSizeData, SCRATCH_BYTES),
        SETTING(HARDWARE_BUFFER_SIZE, hardwareBufferSizeData, HARDWARE_BYTES),
        SETTING(SAMPLING_DATA_BUFFER, samplingDataBufferData, &self->data),
        /* This mode claims the counters at the start, and is refused if another program has them. The other
         * claims them in a launch, and if that fails, CUPTI crashes when it is next attached. */
        SETTING(COLLECTION_MODE, collectionModeData, CUPTI_PC_SAMPLING_COLLECTION_MODE_CONTINUOUS),
        SETTING(ENABLE_START_STOP_CONTROL, enableStartStopControlData, 1),
    };
    SAMPLING_PARAMS(ConfigurationInfo, configuration, .numAttributes = LENGTH(settings),
                    .pPCSamplingConfigurationInfo = settings);
    return cupti_check(cupti.PCSamplingSetConfigurationAttribute(&configuration), "configure PC sampling");
}

/* NULL for a total, and for the part of a reason in which nothing was issued. */
static const char *reason_name(const Sampler *self, uint32_t reason) {
    for (size_t i = 0; i < self->reason_count; i++) {
        const char *name = self->reason_names[i];
        if (self->reasons[i] == reason && strncmp(name, STALL_PREFIX, strlen(STALL_PREFIX)) == 0 &&
            !strstr(name, "not_issued"))
            return name + strlen(STALL_PREFIX);
    }
    return NULL;
}

static Status empty_buffer(Sampler *self) {
    for (size_t i = 0; i < self->data.totalNumPcs; i++) {
        const CUpti_PCSamplingPCData *pc = &self->pcs[i];
        const char *function = names_keep(&self->names, pc->functionName);
        if (!function)
            return fail_no_memory();
        for (size_t j = 0; j < pc->stallReasonCount; j++) {
            const char *reason = reason_name(self, pc->stallReason[j].pcSamplingStallReasonIndex);
            if (reason)
                TRY(LIST_PUSH(&self->samples, (Sample){(uint32_t)pc->cubinCrc, pc->stallReason[j].samples,
                                                       pc->pcOffset, function, reason}));
        }
    }
    self->record.dropped_samples += self->data.droppedSamples;
    self->data.totalNumPcs = self->data.droppedSamples = 0;
    return STATUS_OK;
}

static Status drain(Sampler *self) {
    SAMPLING_PARAMS(GetData, request, .pcSamplingData = &self->data);
    do {
        TRY(empty_buffer(self));
        TRY_CUPTI(cupti.PCSamplingGetData(&request), "read the samples");
    } while (self->data.totalNumPcs > 0);
    return STATUS_OK;
}

static Status begin_span(Collector *collector, StreamHandle *stream, bool one_launch) {
    (void)stream, (void)one_launch;
    Sampler *self = (Sampler *)collector;
    IN_CONTEXT(self->target->context);
    TRY(self->target->synchronize(self->target));
    SAMPLING_PARAMS(Start, start, .pPriv = NULL);
    if (!self->running)
        TRY_CUPTI(cupti.PCSamplingStart(&start), "start sampling");
    self->running = true;
    return STATUS_OK;
}

static Status end_span(Collector *collector, StreamHandle *stream) {
    (void)stream;
    return ((Sampler *)collector)->target->synchronize(((Sampler *)collector)->target);
}

static Status end_pass(Collector *collector, bool *again) {
    Sampler *self = (Sampler *)collector;
    IN_CONTEXT(self->target->context);
    *again = self->running = false;
    SAMPLING_PARAMS(Stop, stop, .pPriv = NULL);
    TRY_CUPTI(cupti.PCSamplingStop(&stop), "stop sampling");
    return drain(self);
}

static int by_instruction(const Sample *a, const Sample *b) {
    if (a->checksum != b->checksum)
        return a->checksum < b->checksum ? -1 : 1;
    if (a->function != b->function)
        return strcmp(a->function, b->function);
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static int by_instruction_and_reason(const void *left, const void *right) {
    const Sample *a = left, *b = right;
    return by_instruction(a, b) ? by_instruction(a, b) : strcmp(a->reason, b->reason);
}

/* Each launch brings its own entries for the same instructions. */
static Status read_records(Collector *collector, const Record **records, size_t *count) {
    Sampler *self = (Sampler *)collector;
    const Sample *samples = self->samples.items;
    if (samples)
        qsort(self->samples.items, self->samples.count, sizeof *samples, by_instruction_and_reason);
    LineCounts line = {0};
    for (size_t i = 0; samples && i < self->samples.count;) {
        const Sample *first = &samples[i];
        if (i == 0 || by_instruction(first, first - 1) != 0) {
            line = (LineCounts){0};
            TRY(find_instruction(&self->finder, first->checksum, first->function, first->offset, &line));
        }
        line.stall = first->reason;
        for (line.samples = 0; i < self->samples.count && by_instruction_and_reason(&samples[i], first) == 0;
             i++)
            line.samples += samples[i].count;
        TRY(LIST_PUSH(&self->lines, line));
    }
    self->record.lines = self->lines.items;
    self->record.line_count = self->lines.count;
    *records = &self->record;
    *count = 1;
    return STATUS_OK;
}

static void close_sampler(Collector *collector) {
    Sampler *self = (Sampler *)collector;
    CLEAN_UP_IN_CONTEXT(self->target->context);
    SAMPLING_PARAMS(Stop, stop, .pPriv = NULL);
    SAMPLING_PARAMS(Disable, disable, .pPriv = NULL);
    if (self->running)
        cupti.PCSamplingStop(&stop);
    if (self->enabled)
        cupti.PCSamplingDisable(&disable);
    if (self->attached)
        cupti_detach(self->target);
    names_free(&self->names);
    LIST_FREE(&self->finder.known);
    LIST_FREE(&self->samples);
    LIST_FREE(&self->lines);
    free(self);
}

Status open_sampler(Target *target, const CollectRequest *request, Collector **collector) {
    static const CollectorOps operations = {begin_span, end_span, end_pass, read_records, close_sampler};
    Sampler *self = calloc(1, sizeof *self);
    if (!self)
        return fail_no_memory();
    self->collector = (Collector){&operations, "PC sampling", 0};
    self->target = target;
    self->finder = (LineFinder){target, &self->names, {0}};
    self->record.kind = RECORD_SPAN;
    *collector = &self->collector;
    IN_CONTEXT(target->context);
    TRY(cupti_attach(target, (Listener){0}));
    self->attached = true;
    TRY(cupti_keep_context(target));
    SAMPLING_PARAMS(Enable, enable, .pPriv = NULL);
    TRY_CUPTI(cupti.PCSamplingEnable(&enable), "enable PC sampling");
    self->enabled = true;
    TRY(list_reasons(self));
    return configure(self, request->sampling_period);
}
