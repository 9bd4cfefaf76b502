#include "base/library.h"

#include <dlfcn.h>
#include <string.h>

Status library_load(const char *path, const Import *imports, size_t count) {
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return fail(STATUS_FORBIDDEN, "%s", dlerror());
    for (size_t i = 0; i < count; i++) {
        void *function = dlsym(library, imports[i].name);
        if (!function)
            return fail(STATUS_FORBIDDEN, "%s has no %s; cudalab needs CUDA 12.6 Update 2 or later", path,
                        imports[i].name);
        memcpy(imports[i].slot, &function, sizeof function);
    }
    return STATUS_OK;
}

Status load_once(Loading *loading, Status (*load)(void)) {
    pthread_mutex_lock(&loading->lock);
    Status status = loading->done ? STATUS_OK : load();
    loading->done = status == STATUS_OK;
    pthread_mutex_unlock(&loading->lock);
    return status;
}
