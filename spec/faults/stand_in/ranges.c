/* CUPTI's range profiler, with automatic ranges and two passes. The chip has every metric whose name has a
 * suffix and does not start with "no_". Requests, sectors, FLOPs and DRAM bytes are the simulator's, any
 * other sum is the range's threads, and any other metric is 50. */
#include <signal.h>

#include "tool.h"

enum { PASSES = 2, IMAGE_BYTES = 8 };

typedef struct {
    size_t count, passes;
    Figures ranges[];
} CounterData;

typedef struct {
    Entry entry;
    bool running;
    size_t passes, range, most_ranges;
    CounterData *data;
} RangeProfiler;

static Entry *profiler;
static RangeProfiler *ranges;

CUptiResult cuptiProfilerInitialize(CUpti_Profiler_Initialize_Params *params) {
    LOCKED;
    (void)params;
    attach();
    if (!profiler)
        profiler = enter_handle(KIND_PROFILER, sizeof(Entry), NULL);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerDeInitialize(CUpti_Profiler_DeInitialize_Params *params) {
    LOCKED;
    (void)params;
    CUptiResult result = release_tool(handle_of(profiler), KIND_PROFILER);
    profiler = NULL;
    return result;
}

CUptiResult cuptiDeviceGetChipName(CUpti_Device_GetChipName_Params *params) {
    params->pChipName = getenv("STAND_IN_CHIP") ? getenv("STAND_IN_CHIP") : "GH100";
    return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerGetCounterAvailability(CUpti_Profiler_GetCounterAvailability_Params *params) {
    LOCKED;
    if (params->pCounterAvailabilityImage)
        memset(params->pCounterAvailabilityImage, 1, IMAGE_BYTES);
    params->counterAvailabilityImageSize = IMAGE_BYTES;
    return profiler ? CUPTI_SUCCESS : CUPTI_ERROR_NOT_INITIALIZED;
}

CUptiResult cuptiProfilerHostInitialize(CUpti_Profiler_Host_Initialize_Params *params) {
    LOCKED;
    if (getenv("STAND_IN_CRASH")) /* as CUPTI 13.2 does without a driver */
        raise(SIGSEGV);
    if (strcmp(params->pChipName, "GH100") != 0 && !params->pCounterAvailabilityImage)
        return CUPTI_ERROR_INVALID_PARAMETER;
    params->pHostObject = handle_of(enter_handle(KIND_PROFILER_HOST, sizeof(Entry), NULL));
    return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostDeinitialize(CUpti_Profiler_Host_Deinitialize_Params *params) {
    LOCKED;
    return release_tool(params->pHostObject, KIND_PROFILER_HOST);
}

static CUptiResult check(const void *handle, Kind kind) {
    LOCKED;
    return find_handle(handle, kind) ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiProfilerHostGetBaseMetrics(CUpti_Profiler_Host_GetBaseMetrics_Params *params) {
    static const char *names[] = {"dram__bytes", "l1tex__t_sector_hit_rate", "sm__throughput"};
    params->ppMetricNames = &names[params->metricType];
    params->numMetrics = 1;
    return check(params->pHostObject, KIND_PROFILER_HOST);
}

CUptiResult cuptiProfilerHostGetMetricProperties(CUpti_Profiler_Host_GetMetricProperties_Params *params) {
    if (strncmp(params->pMetricName, "no_", 3) == 0)
        return CUPTI_ERROR_INVALID_METRIC_NAME;
    params->pDescription = "a made-up figure";
    params->pHwUnit = params->pDimUnit = "";
    params->metricType = CUPTI_METRIC_TYPE_COUNTER;
    return check(params->pHostObject, KIND_PROFILER_HOST);
}

CUptiResult cuptiProfilerHostConfigAddMetrics(CUpti_Profiler_Host_ConfigAddMetrics_Params *params) {
    for (size_t i = 0; i < params->numMetrics; i++) {
        if (strncmp(params->ppMetricNames[i], "no_", 3) == 0 || !strchr(params->ppMetricNames[i], '.'))
            return CUPTI_ERROR_INVALID_METRIC_NAME;
    }
    return check(params->pHostObject, KIND_PROFILER_HOST);
}

CUptiResult cuptiProfilerHostGetConfigImageSize(CUpti_Profiler_Host_GetConfigImageSize_Params *params) {
    params->configImageSize = IMAGE_BYTES;
    return check(params->pHostObject, KIND_PROFILER_HOST);
}

CUptiResult cuptiProfilerHostGetConfigImage(CUpti_Profiler_Host_GetConfigImage_Params *params) {
    memset(params->pConfigImage, 1, IMAGE_BYTES);
    return check(params->pHostObject, KIND_PROFILER_HOST);
}

static uint64_t value_of(const char *name, const Figures *figures) {
    const struct {
        const char *part; /* of the name; the first that matches counts */
        uint64_t value;
    } known[] = {
        {"requests_pipe_lsu_mem_global_op_ld", figures->counts[COUNT_global_load_requests]},
        {"requests_pipe_lsu_mem_global_op_st", figures->counts[COUNT_global_store_requests]},
        {"sectors_pipe_lsu_mem_global_op_ld", figures->counts[COUNT_global_load_sectors]},
        {"sectors_pipe_lsu_mem_global_op_st", figures->counts[COUNT_global_store_sectors]},
        {"op_fadd_pred_on", figures->counts[COUNT_flops_fp32]},
        {"op_dadd_pred_on", figures->counts[COUNT_flops_fp64]},
        {"pred_on", 0},
        {"ops_path_tensor", 0},
        {"dram__bytes_read", figures->dram_read_bytes},
        {"dram__bytes_write", figures->dram_write_bytes},
        {".sum", figures->threads},
    };
    for (size_t i = 0; i < LENGTH(known); i++) {
        if (strstr(name, known[i].part))
            return known[i].value;
    }
    return 50;
}

CUptiResult cuptiProfilerHostEvaluateToGpuValues(CUpti_Profiler_Host_EvaluateToGpuValues_Params *params) {
    const CounterData *data = (const void *)params->pCounterDataImage;
    if (params->rangeIndex >= data->count || data->passes != PASSES)
        return CUPTI_ERROR_INVALID_PARAMETER;
    for (size_t i = 0; i < params->numMetrics; i++)
        params->pMetricValues[i] =
            (double)value_of(params->ppMetricNames[i], &data->ranges[params->rangeIndex]);
    return check(params->pHostObject, KIND_PROFILER_HOST);
}

CUptiResult cuptiRangeProfilerEnable(CUpti_RangeProfiler_Enable_Params *params) {
    LOCKED;
    Context *context = find_handle(params->ctx, KIND_CONTEXT);
    if (!context || !profiler || ranges)
        return CUPTI_ERROR_INVALID_OPERATION;
    ranges = enter_handle(KIND_RANGE_PROFILER, sizeof *ranges, context);
    params->pRangeProfilerObject = handle_of(ranges);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerDisable(CUpti_RangeProfiler_Disable_Params *params) {
    LOCKED;
    ranges = NULL;
    return release_tool(params->pRangeProfilerObject, KIND_RANGE_PROFILER);
}

CUptiResult cuptiRangeProfilerGetCounterDataSize(CUpti_RangeProfiler_GetCounterDataSize_Params *params) {
    params->counterDataSize = sizeof(CounterData) + params->maxNumOfRanges * sizeof(Figures);
    return check(params->pRangeProfilerObject, KIND_RANGE_PROFILER);
}

CUptiResult
cuptiRangeProfilerCounterDataImageInitialize(CUpti_RangeProfiler_CounterDataImage_Initialize_Params *params) {
    memset(params->pCounterData, 0, params->counterDataSize);
    return check(params->pRangeProfilerObject, KIND_RANGE_PROFILER);
}

CUptiResult cuptiRangeProfilerSetConfig(CUpti_RangeProfiler_SetConfig_Params *params) {
    LOCKED;
    if (!find_handle(params->pRangeProfilerObject, KIND_RANGE_PROFILER))
        return CUPTI_ERROR_INVALID_PARAMETER;
    ranges->data = (CounterData *)params->pCounterDataImage;
    ranges->most_ranges = params->maxRangesPerPass;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerStart(CUpti_RangeProfiler_Start_Params *params) {
    LOCKED;
    if (!find_handle(params->pRangeProfilerObject, KIND_RANGE_PROFILER) || !ranges->data || ranges->running)
        return CUPTI_ERROR_INVALID_OPERATION;
    if (rival_is("early"))
        return CUPTI_ERROR_HARDWARE_BUSY;
    ranges->running = true;
    ranges->range = 0;
    return CUPTI_SUCCESS;
}

bool is_profiling(void) {
    return ranges && ranges->running;
}

/* As in CUPTI, a range that finds no room is lost in silence. */
void profile_launch(const Context *context, const Figures *figures) {
    if (!ranges || !ranges->running || ranges->entry.context != &context->entry)
        return;
    if (ranges->range < ranges->most_ranges)
        ranges->data->ranges[ranges->range++] = *figures;
}

CUptiResult cuptiRangeProfilerStop(CUpti_RangeProfiler_Stop_Params *params) {
    LOCKED;
    if (!find_handle(params->pRangeProfilerObject, KIND_RANGE_PROFILER) || !ranges->running)
        return CUPTI_ERROR_INVALID_OPERATION;
    ranges->running = false;
    params->isAllPassSubmitted = ++ranges->passes >= PASSES;
    return rival_is("late") ? CUPTI_ERROR_UNKNOWN : CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerDecodeData(CUpti_RangeProfiler_DecodeData_Params *params) {
    LOCKED;
    if (!find_handle(params->pRangeProfilerObject, KIND_RANGE_PROFILER) || !ranges->data)
        return CUPTI_ERROR_INVALID_OPERATION;
    ranges->data->count = ranges->range;
    ranges->data->passes = ranges->passes;
    params->numOfRangeDropped = 0;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerGetCounterDataInfo(CUpti_RangeProfiler_GetCounterDataInfo_Params *params) {
    params->numTotalRanges = ((const CounterData *)params->pCounterDataImage)->count;
    return CUPTI_SUCCESS;
}
