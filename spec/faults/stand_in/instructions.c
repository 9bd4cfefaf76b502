/* CUPTI's figures by instruction: SASS metrics and PC samples. Every kernel is taken to be a load at offset 0
 * and a store at offset 16. The store has the simulator's counts of global stores, and the load all the rest.
 */
#include <stdio.h>

#include "base/names.h"
#include "tool.h"

enum { INSTRUCTIONS = 2, INSTRUCTION_BYTES = 16, MOST_GPUS = 4, NONE = -1 };

static const struct {
    const char *name;
    CountKind kind;
    int of_store; /* the kind that says how much of it is the store's, or NONE */
} metrics[] = {
    {"smsp__sass_inst_executed", COUNT_instructions, COUNT_global_store_requests},
    {"smsp__sass_thread_inst_executed_pred_on", COUNT_thread_instructions, NONE},
    {"smsp__sass_sectors_mem_global", COUNT_global_sectors, COUNT_global_store_sectors},
    {"smsp__sass_sectors_mem_global_ideal", COUNT_global_sectors_ideal, NONE},
    {"smsp__sass_l1tex_tags_mem_global", COUNT_global_lines, NONE},
    {"smsp__sass_inst_executed_op_global_ld", COUNT_global_load_requests, NONE},
    {"smsp__sass_inst_executed_op_global_st", COUNT_global_store_requests, COUNT_global_store_requests},
    {"smsp__sass_inst_executed_op_shared", COUNT_shared_requests, NONE},
    {"smsp__sass_l1tex_pipe_lsu_wavefronts_mem_shared", COUNT_shared_wavefronts, NONE},
    {"smsp__sass_l1tex_pipe_lsu_wavefronts_mem_shared_ideal", COUNT_shared_wavefronts_ideal, NONE},
    {"smsp__sass_sectors_mem_local", COUNT_local_sectors, NONE},
};

static const char *const reasons[] = {"smsp__pcsamp_warps_issue_stalled_long_scoreboard",
                                      "smsp__pcsamp_warps_issue_stalled_wait", "smsp__pcsamp_sample_count"};

typedef struct {
    const char *name;
    uint64_t checksum;
    Figures figures;
} Run;

/* Either collector. */
typedef struct {
    Entry *entry;
    bool running;
    LIST(Run) runs;
    Names names;
} Gatherer;

static Gatherer counter, sampler;
static bool configured[MOST_GPUS], is_serialized;
static CUpti_PCSamplingData *sample_buffer;

bool is_counting(void) {
    return counter.running;
}

void count_launch(const Context *context, const Function *function, const Figures *figures) {
    Gatherer *const both[] = {&counter, &sampler};
    for (size_t i = 0; i < LENGTH(both); i++) {
        if (!both[i]->running || both[i]->entry->context != &context->entry)
            continue;
        Run run = {names_keep(&both[i]->names, function->name),
                   ((const Module *)function->entry.module)->checksum, *figures};
        if (LIST_PUSH(&both[i]->runs, run) != STATUS_OK)
            abort();
    }
}

static CUptiResult enable(Gatherer *gatherer, Kind kind, CUcontext handle) {
    Context *context = find_handle(handle, KIND_CONTEXT);
    if (!context || gatherer->entry)
        return CUPTI_ERROR_INVALID_OPERATION;
    attach();
    gatherer->entry = enter_handle(kind, sizeof(Entry), context);
    return CUPTI_SUCCESS;
}

static CUptiResult disable(Gatherer *gatherer, Kind kind) {
    CUptiResult result = release_tool(handle_of(gatherer->entry), kind);
    LIST_FREE(&gatherer->runs);
    names_free(&gatherer->names);
    *gatherer = (Gatherer){0};
    return result;
}

CUptiResult cuptiGetCubinCrc(CUpti_GetCubinCrcParams *params) {
    params->cubinCrc = checksum_of(params->cubin);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSassMetricsGetNumOfMetrics(CUpti_SassMetrics_GetNumOfMetrics_Params *params) {
    params->numOfMetrics = LENGTH(metrics);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSassMetricsGetMetrics(CUpti_SassMetrics_GetMetrics_Params *params) {
    for (size_t i = 0; i < LENGTH(metrics) && i < params->numOfMetrics; i++)
        params->pMetricsList[i] = (CUpti_SassMetrics_MetricDetails){i + 1, metrics[i].name, ""};
    return CUPTI_SUCCESS;
}

/* Once in a process, as with the real one. */
CUptiResult cuptiSassMetricsSetConfig(CUpti_SassMetricsSetConfig_Params *params) {
    LOCKED;
    if (params->deviceIndex >= MOST_GPUS || configured[params->deviceIndex])
        return CUPTI_ERROR_INVALID_OPERATION;
    configured[params->deviceIndex] = true;
    return CUPTI_SUCCESS;
}

/* As with the real one, a second configuration is refused even after this. */
CUptiResult cuptiSassMetricsUnsetConfig(CUpti_SassMetricsUnsetConfig_Params *params) {
    LOCKED;
    bool known = params->deviceIndex < MOST_GPUS && configured[params->deviceIndex];
    return known ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_OPERATION;
}

CUptiResult cuptiSassMetricsEnable(CUpti_SassMetricsEnable_Params *params) {
    LOCKED;
    CUptiResult result = enable(&counter, KIND_SASS_METRICS, params->ctx);
    counter.running |= result == CUPTI_SUCCESS;
    return result;
}

CUptiResult cuptiSassMetricsDisable(CUpti_SassMetricsDisable_Params *params) {
    LOCKED;
    params->numOfDroppedRecords = 0;
    return disable(&counter, KIND_SASS_METRICS);
}

CUptiResult cuptiSassMetricsGetDataProperties(CUpti_SassMetricsGetDataProperties_Params *params) {
    LOCKED;
    params->numOfPatchedInstructionRecords = counter.runs.count * INSTRUCTIONS;
    params->numOfInstances = LENGTH(metrics);
    return counter.entry ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_OPERATION;
}

CUptiResult cuptiSassMetricsFlushData(CUpti_SassMetricsFlushData_Params *params) {
    LOCKED;
    if (params->numOfPatchedInstructionRecords != counter.runs.count * INSTRUCTIONS)
        return CUPTI_ERROR_INVALID_PARAMETER;
    for (size_t i = 0; i < params->numOfPatchedInstructionRecords; i++) {
        const Run *run = &counter.runs.items[i / INSTRUCTIONS];
        CUpti_SassMetrics_Data *data = &params->pMetricsData[i];
        data->cubinCrc = (uint32_t)run->checksum;
        data->functionName = run->name;
        data->pcOffset = i % INSTRUCTIONS * INSTRUCTION_BYTES;
        for (size_t metric = 0; metric < LENGTH(metrics); metric++) {
            const uint64_t *counts = run->figures.counts;
            uint64_t stored = metrics[metric].of_store == NONE ? 0 : counts[metrics[metric].of_store];
            data->pInstanceValues[metric] = (CUpti_SassMetrics_InstanceValue){
                metric + 1, i % INSTRUCTIONS ? stored : counts[metrics[metric].kind] - stored};
        }
    }
    counter.runs.count = 0;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingEnable(CUpti_PCSamplingEnableParams *params) {
    LOCKED;
    return enable(&sampler, KIND_PC_SAMPLING, params->ctx);
}

CUptiResult cuptiPCSamplingDisable(CUpti_PCSamplingDisableParams *params) {
    LOCKED;
    (void)params;
    sample_buffer = NULL;
    return disable(&sampler, KIND_PC_SAMPLING);
}

CUptiResult cuptiPCSamplingGetNumStallReasons(CUpti_PCSamplingGetNumStallReasonsParams *params) {
    *params->numStallReasons = LENGTH(reasons);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingGetStallReasons(CUpti_PCSamplingGetStallReasonsParams *params) {
    for (uint32_t i = 0; i < LENGTH(reasons) && i < params->numStallReasons; i++) {
        params->stallReasonIndex[i] = i;
        snprintf(params->stallReasons[i], CUPTI_STALL_REASON_STRING_SIZE, "%s", reasons[i]);
    }
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingSetConfigurationAttribute(CUpti_PCSamplingConfigurationInfoParams *params) {
    LOCKED;
    for (size_t i = 0; i < params->numAttributes; i++) {
        const CUpti_PCSamplingConfigurationInfo *setting = &params->pPCSamplingConfigurationInfo[i];
        if (setting->attributeType == CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_DATA_BUFFER)
            sample_buffer = setting->attributeData.samplingDataBufferData.samplingDataBuffer;
        if (setting->attributeType == CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_COLLECTION_MODE)
            is_serialized = setting->attributeData.collectionModeData.collectionMode ==
                            CUPTI_PC_SAMPLING_COLLECTION_MODE_KERNEL_SERIALIZED;
    }
    return sampler.entry ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_OPERATION;
}

CUptiResult cuptiPCSamplingStart(CUpti_PCSamplingStartParams *params) {
    LOCKED;
    (void)params;
    if (!sampler.entry || !sample_buffer || sampler.running)
        return CUPTI_ERROR_INVALID_OPERATION;
    if (rival_is("early") && !is_serialized)
        return CUPTI_ERROR_HARDWARE_BUSY;
    sampler.running = true;
    return CUPTI_SUCCESS;
}

/* Those of a few launches at a time. The load has three samples for each warp, and the store one. */
static void hand_over(CUpti_PCSamplingData *data) {
    enum { MOST_PCS = 64 };
    for (data->totalNumPcs = 0; sampler.runs.count && data->totalNumPcs < MOST_PCS;) {
        const Run *run = &sampler.runs.items[--sampler.runs.count];
        for (uint32_t i = 0; i < INSTRUCTIONS; i++) {
            CUpti_PCSamplingPCData *pc = &data->pPcData[data->totalNumPcs++];
            pc->cubinCrc = run->checksum;
            pc->pcOffset = i * INSTRUCTION_BYTES;
            pc->functionName = (char *)run->name;
            pc->stallReasonCount = 1;
            pc->stallReason[0] =
                (CUpti_PCSamplingStallReason){i, (uint32_t)(run->figures.threads + 31) / 32 * (i ? 1 : 3)};
        }
    }
}

CUptiResult cuptiPCSamplingStop(CUpti_PCSamplingStopParams *params) {
    LOCKED;
    (void)params;
    if (!sampler.running)
        return CUPTI_ERROR_INVALID_OPERATION;
    sampler.running = false;
    hand_over(sample_buffer);
    return rival_is("early") ? CUPTI_ERROR_UNKNOWN : CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingGetData(CUpti_PCSamplingGetDataParams *params) {
    LOCKED;
    hand_over(params->pcSamplingData);
    return sampler.entry ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_OPERATION;
}
