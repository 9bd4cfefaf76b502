/* Asks NVML what may disturb a measurement. Its header is not in every toolkit, so its few calls are
 * declared here. Each returns 0 for success. */
#include <pthread.h>

#include "base/library.h"
#include "gpu/gpu.h"

enum {
    NVML_INSUFFICIENT_SIZE = 7,
    NVML_CLOCK_SM = 1,
    REASON_POWER_CAP = 0x4,
    REASON_HARDWARE_SLOWDOWN = 0x8,
    REASONS_HEAT = 0x20 | 0x40,
    REASON_POWER_BRAKE = 0x80,
};

static struct {
    int (*init)(void);
    int (*find)(const char *uuid, void **device);
    int (*throttle_reasons)(void *device, unsigned long long *reasons);
    int (*processes)(void *device, unsigned *count, void *list);
    int (*clock)(void *device, int kind, unsigned *megahertz);
    bool ready;
} nvml;

static void load_nvml(void) {
    const Import imports[] = {
        {"nvmlInit_v2", &nvml.init},
        {"nvmlDeviceGetHandleByUUID", &nvml.find},
        {"nvmlDeviceGetCurrentClocksThrottleReasons", &nvml.throttle_reasons},
        {"nvmlDeviceGetComputeRunningProcesses_v3", &nvml.processes},
        {"nvmlDeviceGetClockInfo", &nvml.clock},
    };
    nvml.ready = library_load("libnvidia-ml.so.1", imports, LENGTH(imports)) == STATUS_OK && nvml.init() == 0;
}

Conditions gpu_conditions(Device *device) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_nvml);
    void *handle;
    unsigned long long reasons;
    if (!nvml.ready || nvml.find(device->info.id, &handle) != 0 ||
        nvml.throttle_reasons(handle, &reasons) != 0)
        return (Conditions){.known = false};
    /* Counted, not compared by number: inside a container ours has another. */
    unsigned processes = 0, megahertz = 0;
    if (nvml.processes(handle, &processes, NULL) != NVML_INSUFFICIENT_SIZE)
        processes = 0;
    nvml.clock(handle, NVML_CLOCK_SM, &megahertz);
    return (Conditions){
        .known = true,
        .power_throttled = (reasons & (REASON_POWER_CAP | REASON_POWER_BRAKE)) != 0,
        .heat_throttled = (reasons & REASONS_HEAT) != 0,
        .hardware_throttled = (reasons & REASON_HARDWARE_SLOWDOWN) != 0,
        .other_processes = processes > 1 ? (int)processes - 1 : 0,
        .clock = 1e6 * megahertz,
    };
}
