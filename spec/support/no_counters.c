/* Preloaded, it makes CUPTI refuse its profiler as it does to a user without the privilege. */
#include <cupti_result.h>
#include <dlfcn.h>
#include <string.h>

static CUptiResult refuse(void) {
    return CUPTI_ERROR_INSUFFICIENT_PRIVILEGES;
}

void *dlsym(void *handle, const char *name) {
    void *(*real)(void *, const char *) = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34");
    if (!real)
        real = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
    return strcmp(name, "cuptiProfilerInitialize") == 0 ? (void *)refuse : real(handle, name);
}
