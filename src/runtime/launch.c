#include "runtime/launch.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/demangle.h"
#include "runtime/guard.h"
#include "runtime/refusal.h"
#include "runtime/repeat.h"
#include "runtime/snapshot.h"
#include "runtime/tracer.h"

enum { PORTABLE_CLUSTER = 8, LARGEST_CLUSTER = 16, FIRST_WITH_CLUSTERS = 9 };

/* CUDA 13 has one error for both. */
#define BAD_SHAPE (CUDART_VERSION >= 13000 ? cudaErrorInvalidValue : cudaErrorInvalidConfiguration)

static bool keeps_time;

void launches_keep_time(void) {
    keeps_time = true;
}

static uint64_t volume(Dim3 size) {
    return (uint64_t)size.x * size.y * size.z;
}

static bool fits(Dim3 size, const int most[3]) {
    return size.x && size.y && size.z && size.x <= (unsigned)most[0] && size.y <= (unsigned)most[1] &&
           size.z <= (unsigned)most[2];
}

static bool is_zero(Dim3 size) {
    return !size.x && !size.y && !size.z;
}

static unsigned largest_cluster(const Kernel *kernel) {
    return runtime.device->info.major < FIRST_WITH_CLUSTERS ? 0
           : kernel->allows_large_clusters                  ? LARGEST_CLUSTER
                                                            : PORTABLE_CLUSTER;
}

static cudaError_t check_cluster(const Kernel *kernel, const Launch *launch) {
    Dim3 grid = launch->grid, cluster = launch->cluster;
    int most = (int)largest_cluster(kernel);
    REQUIRE(is_zero(kernel->cluster) || memcmp(&cluster, &kernel->cluster, sizeof cluster) == 0,
            cudaErrorInvalidClusterSize);
    REQUIRE(is_zero(cluster) ||
                (fits(cluster, (int[]){most, most, most}) && volume(cluster) <= (uint64_t)most &&
                 grid.x % cluster.x == 0 && grid.y % cluster.y == 0 && grid.z % cluster.z == 0),
            cudaErrorInvalidClusterSize);
    return cudaSuccess;
}

static uint64_t resident_grid(const Kernel *kernel, const Launch *launch) {
    return (uint64_t)resident_blocks(kernel, (int)volume(launch->block), launch->shared_bytes) *
           (uint64_t)runtime.device->info.sm_count;
}

/* It lasts until the next call. */
static const char *spell(const Kernel *kernel) {
    static char text[200];
    char *name = demangle(kernel->name);
    snprintf(text, sizeof text, "%s", name ? name : kernel->name);
    free(name);
    return text;
}

static cudaError_t check_size(const Kernel *kernel, const char *what, Dim3 size, const int most[3]) {
    DEMAND(size.x && size.y && size.z, BAD_SHAPE,
           "%s has an empty %s of (%u, %u, %u). A division that sizes it must round up", spell(kernel), what,
           size.x, size.y, size.z);
    DEMAND(fits(size, most), BAD_SHAPE, "%s has a %s of (%u, %u, %u), and the limit is (%d, %d, %d)",
           spell(kernel), what, size.x, size.y, size.z, most[0], most[1], most[2]);
    return cudaSuccess;
}

static cudaError_t check_block(const Kernel *kernel, const Launch *launch) {
    const DeviceInfo *info = &runtime.device->info;
    CHECK(check_size(kernel, "block", launch->block, info->max_block));
    int threads = (int)volume(launch->block), bound = kernel->resources.max_threads;
    DEMAND(threads <= info->max_threads_per_block, BAD_SHAPE,
           "%s has %d threads in a block, and the limit is %d", spell(kernel), threads,
           info->max_threads_per_block);
    DEMAND(!bound || threads <= bound, cudaErrorInvalidValue,
           "%s has %d threads in a block, and its __launch_bounds__ allow %d", spell(kernel), threads, bound);
    DEMAND(launch->shared_bytes <= (unsigned)kernel->max_dynamic_shared, cudaErrorInvalidValue,
           "%s asks for %u bytes of dynamic shared memory, and may have %d. Raise its "
           "cudaFuncAttributeMaxDynamicSharedMemorySize with cudaFuncSetAttribute",
           spell(kernel), launch->shared_bytes, kernel->max_dynamic_shared);
    DEMAND(threads <= kernel->max_threads, cudaErrorLaunchOutOfResources,
           "%s has %d threads in a block, and there are registers for %d", spell(kernel), threads,
           kernel->max_threads);
    return cudaSuccess;
}

static cudaError_t check_shape(const Kernel *kernel, const Launch *launch) {
    CHECK(check_size(kernel, "grid", launch->grid, runtime.device->info.max_grid));
    CHECK(check_block(kernel, launch));
    CHECK(check_cluster(kernel, launch));
    DEMAND(!launch->cooperative || volume(launch->grid) <= resident_grid(kernel, launch),
           cudaErrorCooperativeLaunchTooLarge,
           "%s has %" PRIu64 " blocks, and the device holds %" PRIu64 " at once", spell(kernel),
           volume(launch->grid), resident_grid(kernel, launch));
    return cudaSuccess;
}

/* The other attributes are hints. */
static cudaError_t read_attribute(const cudaLaunchAttribute *attribute, Launch *launch) {
    const cudaLaunchAttributeValue *value = &attribute->val;
    Dim3 cluster = {value->clusterDim.x, value->clusterDim.y, value->clusterDim.z};
    cudaLaunchAttributeID id = attribute->id;
    if (id == cudaLaunchAttributeCooperative)
        launch->cooperative = value->cooperative;
    else if (id == cudaLaunchAttributeClusterDimension && !is_zero(cluster))
        launch->cluster = cluster;
    else if (id == cudaLaunchAttributeClusterSchedulingPolicyPreference)
        launch->cluster_policy = value->clusterSchedulingPolicyPreference;
    else if (id == cudaLaunchAttributeProgrammaticStreamSerialization)
        launch->overlaps_previous = value->programmaticStreamSerializationAllowed;
    else if (id == cudaLaunchAttributeProgrammaticEvent || id == cudaLaunchAttributeLaunchCompletionEvent)
        return error_of(fail(STATUS_FAILED, "the simulator does not record events from within a launch"));
    return cudaSuccess;
}

/* All but the values of the arguments. */
static cudaError_t read_config(const cudaLaunchConfig_t *config, const void *function, KernelCall *call) {
    VALID(config && (config->attrs || !config->numAttrs));
    CHECK(find_kernel(function, &call->kernel));
    const Kernel *kernel = call->kernel;
    size_t shared = config->dynamicSmemBytes;
    call->launch = (Launch){.kernel = kernel->handle,
                            .grid = {config->gridDim.x, config->gridDim.y, config->gridDim.z},
                            .block = {config->blockDim.x, config->blockDim.y, config->blockDim.z},
                            .shared_bytes = shared < UINT_MAX ? (unsigned)shared : UINT_MAX,
                            .carveout = kernel->carveout,
                            .argument_count = kernel->resources.parameter_count,
                            .argument_bytes = kernel->resources.sizes,
                            .cluster = kernel->cluster,
                            .cluster_policy = kernel->cluster_policy};
    for (unsigned i = 0; i < config->numAttrs; i++)
        CHECK(read_attribute(&config->attrs[i], &call->launch));
    return cudaSuccess;
}

cudaError_t launch_count_clusters(const cudaLaunchConfig_t *config, const void *function, int *count) {
    KernelCall call;
    CHECK(read_config(config, function, &call));
    VALID(count);
    CHECK(check_cluster(call.kernel, &call.launch));
    uint64_t blocks = volume(call.launch.cluster);
    bool has_any = blocks && check_block(call.kernel, &call.launch) == cudaSuccess;
    *count = has_any ? (int)(resident_grid(call.kernel, &call.launch) / blocks) : 0;
    return cudaSuccess;
}

cudaError_t launch_largest_cluster(const cudaLaunchConfig_t *config, const void *function, int *size) {
    KernelCall call;
    CHECK(read_config(config, function, &call));
    VALID(size);
    *size = check_block(call.kernel, &call.launch) == cudaSuccess ? (int)largest_cluster(call.kernel) : 0;
    return cudaSuccess;
}

cudaError_t launch_copy(const KernelCall *call, KernelCall *copy) {
    const Resources *resources = &call->kernel->resources;
    size_t count = resources->parameter_count;
    void *const *given = call->launch.arguments;
    void **arguments = malloc(count * sizeof *arguments + resources->parameter_bytes + 1);
    REQUIRE(arguments, cudaErrorMemoryAllocation);
    char *bytes = (char *)(arguments + count);
    for (size_t i = 0; i < count; bytes += resources->sizes[i++])
        arguments[i] = memcpy(bytes, given[i], resources->sizes[i]);
    *copy = *call;
    copy->launch.arguments = arguments;
    return cudaSuccess;
}

cudaError_t launch_plan(const cudaLaunchConfig_t *config, const void *function, void **arguments,
                        KernelCall *call) {
    KernelCall borrowed;
    CHECK(read_config(config, function, &borrowed));
    CHECK(check_shape(borrowed.kernel, &borrowed.launch));
    for (size_t i = 0; i < borrowed.launch.argument_count; i++)
        VALID(arguments && arguments[i]);
    borrowed.launch.arguments = arguments;
    CHECK(error_of(ON_DEVICE(prepare_launch, &borrowed.launch)));
    return launch_copy(&borrowed, call);
}

cudaError_t launch_amend(KernelCall *call, const cudaLaunchAttribute *attributes, size_t count) {
    Launch launch = call->launch;
    for (size_t i = 0; i < count; i++)
        CHECK(read_attribute(&attributes[i], &launch));
    CHECK(check_shape(call->kernel, &launch));
    CHECK(error_of(ON_DEVICE(prepare_launch, &launch)));
    call->launch = launch;
    return cudaSuccess;
}

void launch_run(const KernelCall *call, Queue *queue) {
    double seconds = 0;
    guard_open();
    Snapshot *snapshot = snapshot_before(call->kernel, &call->launch);
    Status status = repeat_launch(call->kernel, &call->launch, queue->handle,
                                  keeps_time || tracer_request() ? &seconds : NULL);
    if (status != STATUS_OK)
        note_fault(status);
    if (snapshot)
        snapshot_after(snapshot, status);
    guard_close();
    int64_t start = queue_place(queue, ENGINE_DEVICE, seconds);
    if (status == STATUS_OK)
        tracer_add_operation(
            (StreamEvent){start, queue->free_at, .lane = queue->number, .kind = EVENT_KERNEL},
            call->kernel->name, &(Shape){call->launch.grid, call->launch.block});
}
