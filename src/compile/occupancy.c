#include "compile/occupancy.h"

#include <cuda_occupancy.h>

/* Where several limits meet, the first is named: a full SM is limited by nothing that the user can change. */
static const struct {
    unsigned factor;
    const char *name;
} limiters[] = {
    {OCC_LIMIT_WARPS, "warps"},   {OCC_LIMIT_REGISTERS, "registers"}, {OCC_LIMIT_SHARED_MEMORY, "shared"},
    {OCC_LIMIT_BLOCKS, "blocks"}, {OCC_LIMIT_BARRIERS, "barriers"},
};

Status compute_occupancy(const DeviceInfo *info, BlockNeeds needs, Occupancy *occupancy) {
    cudaOccDeviceProp device = {
        .computeMajor = info->major,
        .computeMinor = info->minor,
        .maxThreadsPerBlock = info->max_threads_per_block,
        .maxThreadsPerMultiprocessor = info->max_threads_per_sm,
        .regsPerBlock = info->registers_per_block,
        .regsPerMultiprocessor = info->registers_per_sm,
        .warpSize = 32,
        .sharedMemPerBlock = (size_t)info->shared_per_block,
        .sharedMemPerMultiprocessor = (size_t)info->shared_per_sm,
        .numSms = info->sm_count,
        .sharedMemPerBlockOptin = (size_t)info->max_shared_per_block,
        .reservedSharedMemPerBlock = (size_t)info->reserved_shared_per_block,
    };
    cudaOccFuncAttributes kernel = {
        .maxThreadsPerBlock = info->max_threads_per_block,
        .numRegs = needs.registers,
        .sharedSizeBytes = needs.static_shared,
        .shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN,
        .maxDynamicSharedSizeBytes = (size_t)info->max_shared_per_block - needs.static_shared,
        .numBlockBarriers = needs.barriers,
    };
    cudaOccDeviceState state = {.cacheConfig = CACHE_PREFER_NONE, .carveoutConfig = needs.carveout};
    cudaOccResult result;
    if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &device, &kernel, &state, needs.threads,
                                                needs.dynamic_shared) != CUDA_OCC_SUCCESS)
        return fail(STATUS_FAILED, "the toolkit that built cudalab cannot compute occupancy for sm_%d%d",
                    info->major, info->minor);
    size_t i = 0;
    while (i + 1 < LENGTH(limiters) && !(result.limitingFactors & limiters[i].factor))
        i++;
    *occupancy = (Occupancy){result.activeBlocksPerMultiprocessor, limiters[i].name};
    return STATUS_OK;
}
