#include "cupti/ranges.h"

#include <math.h>
#include <stdlib.h>

#include "base/list.h"
#include "base/task.h"
#include "cupti/watch.h"

/* Up to this many, each flush of L2 between them is the exact one, and is paid for as a range. */
enum { FEW_LAUNCHES = 16 };

/* What came before a launch in its pass. */
typedef struct {
    size_t launches, resets;
} Position;

typedef struct {
    Watch watch;
    size_t metric_count;
    size_t *columns;          /* of each known metric, among those of the request */
    LIST(const char *) known; /* the metrics that this chip has */
    Position *positions;      /* of each wanted launch */
    Position start;           /* of the pass */
    bool resets_take_ranges;
    double *values;
    CUpti_Profiler_Host_Object *host;
    CUpti_RangeProfiler_Object *profiler;
    uint8_t *availability, *configuration, *data;
    size_t configuration_bytes, data_bytes;
    Task scheduling; /* has `host` and the configuration to itself until it is finished */
    bool begun, running, finished;
} Ranges;

static Position last_position(const Ranges *self) {
    return self->positions[self->watch.count - 1];
}

static size_t range_at(const Ranges *self, Position position) {
    return position.launches + (self->resets_take_ranges ? position.resets : 0);
}

static Status begin_pass(Ranges *self) {
    self->begun = true;
    self->start = (Position){self->watch.launches, self->watch.target->resets};
    if (!self->profiler)
        return STATUS_OK;
    TRY(self->watch.target->synchronize(self->watch.target));
    PARAMS(CUpti_RangeProfiler_Start_Params, begin, pRangeProfilerObject,
           .pRangeProfilerObject = self->profiler);
    TRY_CUPTI(cupti.RangeProfilerStart(&begin), "start a pass");
    self->running = true;
    return STATUS_OK;
}

static Status stop(Ranges *self) {
    self->running = false;
    TRY(self->watch.target->synchronize(self->watch.target));
    PARAMS(CUpti_RangeProfiler_Stop_Params, end, isAllPassSubmitted, .pRangeProfilerObject = self->profiler);
    CUptiResult result = cupti.RangeProfilerStop(&end);
    if (result == CUPTI_ERROR_UNKNOWN)
        return fail(STATUS_FORBIDDEN, "CUPTI cannot end a pass, as happens when another program takes the "
                                      "GPU's counters at the same moment");
    TRY_CUPTI(result, "end a pass");
    self->finished = end.isAllPassSubmitted;
    return STATUS_OK;
}

static Status before_launch(Watch *watch, size_t index) {
    Ranges *self = (Ranges *)watch;
    if (!self->begun)
        TRY(begin_pass(self));
    Position now = {watch->launches - self->start.launches, watch->target->resets - self->start.resets};
    if (self->profiler && now.launches != self->positions[index].launches)
        return fail_other_launches();
    self->positions[index] = now;
    return STATUS_OK;
}

static FlushMode flush_mode(const Ranges *self) {
    if (self->watch.count <= FEW_LAUNCHES)
        return FLUSH_BY_KERNEL;
    return self->profiler ? FLUSH_BY_COPY : FLUSH_NOT_NEEDED;
}

/* Starting a pass leaves dirty lines of CUPTI's in L2, which the first kernel would pay for. So where a flush
 * came just before, the pass starts here, and flushes again. */
static Status begin_span(Collector *collector, StreamHandle *stream, bool one_launch) {
    Ranges *self = (Ranges *)collector;
    Watch *watch = &self->watch;
    IN_CONTEXT(watch->target->context);
    if (!self->begun && watch->target->is_flushed && watch->wanted[0] == watch->position) {
        TRY(begin_pass(self));
        watch->target->flush_mode = flush_mode(self);
        TRY(watch->target->flush_cache(watch->target, stream));
    }
    return watch_begin_span(collector, stream, one_launch);
}

static Status after_launch(Watch *watch, size_t index) {
    Ranges *self = (Ranges *)watch;
    watch->target->flush_mode = index + 1 < watch->count ? flush_mode(self) : FLUSH_BY_KERNEL;
    return self->running && index + 1 == watch->count ? stop(self) : STATUS_OK;
}

static Status list_counters(Ranges *self) {
    PARAMS(CUpti_Profiler_GetCounterAvailability_Params, counters, pCounterAvailabilityImage,
           .ctx = self->watch.target->context->handle);
    TRY_CUPTI(cupti.ProfilerGetCounterAvailability(&counters), "list the counters");
    counters.pCounterAvailabilityImage = self->availability = malloc(counters.counterAvailabilityImageSize);
    if (!self->availability)
        return fail_no_memory();
    return cupti_check(cupti.ProfilerGetCounterAvailability(&counters), "list the counters");
}

/* Asking the GPU for its counters takes 0.1 s, and is needed only for a chip that is newer than CUPTI. */
static Status create_host(Ranges *self) {
    PARAMS(CUpti_Profiler_Host_Initialize_Params, host, pHostObject,
           .profilerType = CUPTI_PROFILER_TYPE_RANGE_PROFILER, .pChipName = self->watch.chip);
    if (cupti.ProfilerHostInitialize(&host) != CUPTI_SUCCESS) {
        TRY(list_counters(self));
        host.pCounterAvailabilityImage = self->availability;
        TRY_CUPTI(cupti.ProfilerHostInitialize(&host), "describe the chip");
    }
    self->host = host.pHostObject;
    return STATUS_OK;
}

/* One unknown name would spoil the whole configuration. A name without a suffix passes for known. */
static Status choose_metrics(Ranges *self, const CollectRequest *request) {
    for (size_t i = 0; i < request->metric_count; i++) {
        const char *name = names_keep(&self->watch.names, request->metrics[i]);
        if (!name)
            return fail_no_memory();
        PARAMS(CUpti_Profiler_Host_GetMetricProperties_Params, properties, metricType,
               .pHostObject = self->host, .pMetricName = name);
        bool known = false;
        if (strchr(name, '.'))
            TRY(cupti_look_up(cupti.ProfilerHostGetMetricProperties(&properties), "look up a metric",
                              &known));
        if (!known)
            continue;
        self->columns[self->known.count] = i;
        TRY(LIST_PUSH(&self->known, name));
    }
    return STATUS_OK;
}

/* All in one call, because separate calls share no passes. */
static Status schedule_metrics(void *context) {
    Ranges *self = context;
    PARAMS(CUpti_Profiler_Host_ConfigAddMetrics_Params, add, numMetrics, .pHostObject = self->host,
           .ppMetricNames = self->known.items, .numMetrics = self->known.count);
    TRY_CUPTI(cupti.ProfilerHostConfigAddMetrics(&add), "collect these metrics");
    PARAMS(CUpti_Profiler_Host_GetConfigImageSize_Params, size, configImageSize, .pHostObject = self->host);
    TRY_CUPTI(cupti.ProfilerHostGetConfigImageSize(&size), "schedule the metrics");
    self->configuration_bytes = size.configImageSize;
    self->configuration = malloc(size.configImageSize);
    if (!self->configuration)
        return fail_no_memory();
    PARAMS(CUpti_Profiler_Host_GetConfigImage_Params, image, pConfigImage, .pHostObject = self->host,
           .configImageSize = size.configImageSize, .pConfigImage = self->configuration);
    return cupti_check(cupti.ProfilerHostGetConfigImage(&image), "schedule the metrics");
}

static Status enable_profiler(Ranges *self) {
    PARAMS(CUpti_RangeProfiler_Enable_Params, enable, pRangeProfilerObject,
           .ctx = self->watch.target->context->handle);
    TRY_CUPTI(cupti.RangeProfilerEnable(&enable), "enable the range profiler");
    self->profiler = enable.pRangeProfilerObject;
    /* With one to spare: CUPTI says nothing of those that find no room, and they would shift the rest. */
    size_t ranges = last_position(self).launches + last_position(self).resets + 2;
    PARAMS(CUpti_RangeProfiler_GetCounterDataSize_Params, size, counterDataSize,
           .pRangeProfilerObject = self->profiler, .pMetricNames = self->known.items,
           .numMetrics = self->known.count, .maxNumOfRanges = ranges,
           .maxNumRangeTreeNodes = (uint32_t)ranges);
    TRY_CUPTI(cupti.RangeProfilerGetCounterDataSize(&size), "size its counters");
    self->data_bytes = size.counterDataSize;
    self->data = calloc(1, self->data_bytes);
    if (!self->data)
        return fail_no_memory();
    PARAMS(CUpti_RangeProfiler_CounterDataImage_Initialize_Params, image, pCounterData,
           .pRangeProfilerObject = self->profiler, .counterDataSize = self->data_bytes,
           .pCounterData = self->data);
    TRY_CUPTI(cupti.RangeProfilerCounterDataImageInitialize(&image), "prepare its counters");
    TRY(task_finish(&self->scheduling));
    PARAMS(CUpti_RangeProfiler_SetConfig_Params, configuration, targetNestingLevel,
           .pRangeProfilerObject = self->profiler, .configSize = self->configuration_bytes,
           .pConfig = self->configuration, .counterDataImageSize = self->data_bytes,
           .pCounterDataImage = self->data, .range = CUPTI_AutoRange, .replayMode = CUPTI_UserReplay,
           .maxRangesPerPass = ranges, .numNestingLevels = 1, .minNestingLevel = 1, .targetNestingLevel = 1);
    return cupti_check(cupti.RangeProfilerSetConfig(&configuration), "configure the range profiler");
}

static Status end_pass(Collector *collector, bool *again) {
    Ranges *self = (Ranges *)collector;
    IN_CONTEXT(self->watch.target->context);
    self->begun = false;
    TRY(watch_end_pass(&self->watch));
    *again = self->known.count > 0 && !self->finished;
    return *again && !self->profiler ? enable_profiler(self) : STATUS_OK;
}

static Status decode(Ranges *self) {
    PARAMS(CUpti_RangeProfiler_DecodeData_Params, data, numOfRangeDropped,
           .pRangeProfilerObject = self->profiler);
    TRY_CUPTI(cupti.RangeProfilerDecodeData(&data), "read the counters");
    PARAMS(CUpti_RangeProfiler_GetCounterDataInfo_Params, info, numTotalRanges,
           .pCounterDataImage = self->data, .counterDataImageSize = self->data_bytes);
    TRY_CUPTI(cupti.RangeProfilerGetCounterDataInfo(&info), "read the counters");
    Position last = last_position(self);
    size_t total = info.numTotalRanges + data.numOfRangeDropped;
    self->resets_take_ranges = total > last.launches + 1;
    if (data.numOfRangeDropped || total != range_at(self, last) + 1)
        return fail(STATUS_FAILED, "CUPTI profiled %zu kernels where %zu were launched", total,
                    last.launches + 1);
    return STATUS_OK;
}

static Status evaluate(Ranges *self, size_t index, double *row) {
    double *packed = self->values + self->watch.count * self->metric_count; /* the spare row */
    PARAMS(CUpti_Profiler_Host_EvaluateToGpuValues_Params, values, pMetricValues, .pHostObject = self->host,
           .pCounterDataImage = self->data, .counterDataImageSize = self->data_bytes,
           .rangeIndex = range_at(self, self->positions[index]), .ppMetricNames = self->known.items,
           .numMetrics = self->known.count, .pMetricValues = packed);
    TRY_CUPTI(cupti.ProfilerHostEvaluateToGpuValues(&values), "evaluate the metrics");
    /* CUPTI's NaN, for a ratio of nothing to nothing, must not pass for a metric that the chip lacks. */
    for (size_t i = 0; i < self->known.count; i++)
        row[self->columns[i]] = isnan(packed[i]) ? INFINITY : packed[i];
    return STATUS_OK;
}

static Status read_records(Collector *collector, const Record **records, size_t *count) {
    Ranges *self = (Ranges *)collector;
    IN_CONTEXT(self->watch.target->context);
    if (self->profiler)
        TRY(decode(self));
    for (size_t index = 0; index < self->watch.count; index++) {
        double *row = self->values + index * self->metric_count;
        for (size_t i = 0; i < self->metric_count; i++)
            row[i] = NAN;
        if (self->profiler)
            TRY(evaluate(self, index, row));
        self->watch.records[index].metrics = row;
    }
    *records = self->watch.records;
    *count = self->watch.count;
    return STATUS_OK;
}

static void close_ranges(Collector *collector) {
    Ranges *self = (Ranges *)collector;
    CLEAN_UP_IN_CONTEXT(self->watch.target->context);
    task_abandon(&self->scheduling);
    self->watch.target->flush_mode = FLUSH_BY_KERNEL;
    if (self->running)
        stop(self);
    PARAMS(CUpti_RangeProfiler_Disable_Params, disable, pRangeProfilerObject,
           .pRangeProfilerObject = self->profiler);
    if (self->profiler)
        cupti.RangeProfilerDisable(&disable);
    PARAMS(CUpti_Profiler_Host_Deinitialize_Params, host, pHostObject, .pHostObject = self->host);
    if (self->host)
        cupti.ProfilerHostDeinitialize(&host);
    watch_close(&self->watch);
    LIST_FREE(&self->known);
    void *blocks[] = {self->columns,      self->positions,     self->values,
                      self->availability, self->configuration, self->data};
    for (size_t i = 0; i < LENGTH(blocks); i++)
        free(blocks[i]);
    free(self);
}

Status open_range_profiler(Target *target, const CollectRequest *request, Collector **collector) {
    static const CollectorOps operations = {begin_span, watch_end_span, end_pass, read_records, close_ranges};
    Ranges *self = malloc(sizeof *self);
    if (!self)
        return fail_no_memory();
    *self = (Ranges){
        .watch = {
            {&operations, "hardware counters", 0}, target, .before = before_launch, .after = after_launch}};
    *collector = &self->watch.collector;
    IN_CONTEXT(target->context);
    TRY(watch_open(&self->watch, request));
    self->metric_count = request->metric_count;
    self->columns = calloc(self->metric_count + 1, sizeof *self->columns);
    self->positions = calloc(self->watch.count, sizeof *self->positions);
    self->values = calloc((self->watch.count + 1) * self->metric_count + 1, sizeof *self->values);
    if (!self->columns || !self->positions || !self->values)
        return fail_no_memory();
    TRY(create_host(self));
    TRY(choose_metrics(self, request));
    if (self->known.count > 0)
        task_start(&self->scheduling, schedule_metrics, self);
    return STATUS_OK;
}
