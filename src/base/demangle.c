#include "base/demangle.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

static char *(*cxa_demangle)(const char *name, char *buffer, size_t *length, int *status);

static void find_demangler(void) {
    void *library = dlopen("libstdc++.so.6", RTLD_NOW | RTLD_LOCAL);
    if (library)
        *(void **)&cxa_demangle = dlsym(library, "__cxa_demangle");
}

char *demangle(const char *name) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (strncmp(name, "_Z", 2) != 0) /* a kernel named "f" would come back as "float" */
        return strdup(name);
    pthread_once(&once, find_demangler);
    int status;
    char *readable = cxa_demangle ? cxa_demangle(name, NULL, NULL, &status) : NULL;
    return readable ? readable : strdup(name);
}
