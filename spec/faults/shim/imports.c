/* Every function that the module imports from the driver, CUPTI, NVRTC, NVML or cuBLAS comes as a thunk that
 * may fail. They all take words and return an int, so one shape of thunk passes on the arguments of any. */
#include <cuda.h>
#include <cupti_result.h>
#include <nvrtc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/status.h"
#include "shim.h"

enum { NVML_ERROR_UNKNOWN = 999, CUBLAS_STATUS_ALLOC_FAILED = 3 };

void *__real_dlsym(void *library, const char *name);

/* The first prefix that fits gives the error. */
static const struct {
    const char *prefix;
    int error;
} errors[] = {
    {"cupti", CUPTI_ERROR_OUT_OF_MEMORY},
    {"cublas", CUBLAS_STATUS_ALLOC_FAILED},
    {"cuMemAlloc", CUDA_ERROR_OUT_OF_MEMORY},
    {"cuMemHostAlloc", CUDA_ERROR_OUT_OF_MEMORY},
    {"cu", CUDA_ERROR_OPERATING_SYSTEM},
    {"nvrtc", NVRTC_ERROR_OUT_OF_MEMORY},
    {"nvml", NVML_ERROR_UNKNOWN},
};

/* No caller can do anything about a release that does not happen, so these do their job and then fail. */
static const char *const releases[] = {
    "Free",         "Destroy",      "Unload",      "Release", "PopCurrent", "Disable",       "Finalize",
    "Deinitialize", "DeInitialize", "Unsubscribe", "Stop",    "EndCapture", "CtxSynchronize"};

typedef uintptr_t W;
#define PARAMETERS                                                                                           \
    W a, W b, W c, W d, W e, W f, W g, W h, W i, W j, W k, W l, W m, W n, W o, W p, W q, W r, W s
typedef int Function(PARAMETERS);

static Function *originals[MOST_FUNCTIONS];

static int error_of(const char *name) {
    for (size_t i = 0; i < LENGTH(errors); i++) {
        if (strncmp(name, errors[i].prefix, strlen(errors[i].prefix)) == 0)
            return errors[i].error;
    }
    return 0;
}

static bool is_release(const char *name) {
    for (size_t i = 0; i < LENGTH(releases); i++) {
        if (strstr(name, releases[i]))
            return true;
    }
    return false;
}

static void *wrap(const char *name, void *original);

static int pass_on(size_t slot, const void *caller, const W *w) {
    const char *name = tally()->functions[slot].name;
    bool fails = must_fail(FAMILY_CALLS, name, caller, slot);
    tally()->functions[slot].failures += fails;
    if (fails && !is_release(name))
        return error_of(name);
    int result = originals[slot](w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11],
                                 w[12], w[13], w[14], w[15], w[16], w[17], w[18]);
    tally()->functions[slot].successes += result == 0;
    if (result == 0 && strcmp(name, "cuGetProcAddress_v2") == 0)
        *(void **)w[1] = wrap((const char *)w[0], *(void **)w[1]);
    return fails ? error_of(name) : result;
}

// clang-format off
#define SIXTEEN(X, high) \
    X(high##0) X(high##1) X(high##2) X(high##3) X(high##4) X(high##5) X(high##6) X(high##7) \
    X(high##8) X(high##9) X(high##A) X(high##B) X(high##C) X(high##D) X(high##E) X(high##F)
#define SLOTS(X) \
    SIXTEEN(X, 0x0) SIXTEEN(X, 0x1) SIXTEEN(X, 0x2) SIXTEEN(X, 0x3) SIXTEEN(X, 0x4) SIXTEEN(X, 0x5) \
    SIXTEEN(X, 0x6) SIXTEEN(X, 0x7) SIXTEEN(X, 0x8) SIXTEEN(X, 0x9) SIXTEEN(X, 0xA) SIXTEEN(X, 0xB)
#define THUNK(slot) \
    static int thunk_##slot(PARAMETERS) { \
        return pass_on(slot, CALLER, (W[]){a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s}); \
    }
#define ADDRESS(slot) thunk_##slot,
SLOTS(THUNK)
static Function *const thunks[] = {SLOTS(ADDRESS)};
// clang-format on

/* nvrtcGetErrorString returns its text, and has no way to fail. */
static void *wrap(const char *name, void *original) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (!original || !error_of(name) || strcmp(name, "nvrtcGetErrorString") == 0)
        return original;
    pthread_mutex_lock(&lock);
    Tally *all = tally();
    size_t slot = 0;
    while (slot < all->function_count && strcmp(all->functions[slot].name, name) != 0)
        slot++;
    if (slot == LENGTH(thunks))
        abort();
    if (slot == all->function_count)
        snprintf(all->functions[all->function_count++].name, sizeof all->functions->name, "%s", name);
    originals[slot] = (Function *)original;
    pthread_mutex_unlock(&lock);
    return (void *)thunks[slot];
}

void *__wrap_dlsym(void *library, const char *name) {
    return wrap(name, __real_dlsym(library, name));
}
