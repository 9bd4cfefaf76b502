/* The C library's functions that allocate. src/tools/faults.mk wraps each one that is defined here. */
#include <dirent.h>
#include <errno.h>
#include <glob.h>
#include <locale.h>
#include <malloc.h>
#include <pthread.h>
#include <search.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "shim.h"

#define REAL(name) extern __typeof__(name) __real_##name
REAL(malloc);
REAL(calloc);
REAL(realloc);
REAL(reallocarray);
REAL(aligned_alloc);
REAL(posix_memalign);
REAL(strdup);
REAL(strndup);
REAL(realpath);
REAL(getcwd);
REAL(free);
REAL(mmap);
REAL(munmap);
REAL(mprotect);
REAL(tsearch);
REAL(glob);
REAL(opendir);
REAL(fopen);
REAL(newlocale);
REAL(pthread_create);

#define FAILS(name) (must_fail(FAMILY_MEMORY, #name, CALLER, 0) && (errno = ENOMEM))

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *blocks; /* their addresses inverted, which hides them from LeakSanitizer */
static atomic_size_t held, held_bytes, threads;

static int by_address(const void *a, const void *b) {
    return (a > b) - (a < b);
}

static void *keep(void *block) {
    pthread_mutex_lock(&lock);
    if (block && __real_tsearch((void *)~(uintptr_t)block, &blocks, by_address)) {
        held++;
        held_bytes += malloc_usable_size(block);
    }
    pthread_mutex_unlock(&lock);
    return block;
}

/* The module also frees what other libraries have allocated for it. */
static void *forget(void *block) {
    pthread_mutex_lock(&lock);
    if (tdelete((void *)~(uintptr_t)block, &blocks, by_address)) {
        held--;
        held_bytes -= malloc_usable_size(block);
    }
    pthread_mutex_unlock(&lock);
    return block;
}

size_t blocks_held(void) {
    return held;
}

size_t bytes_held(void) {
    return held_bytes;
}

void *__wrap_malloc(size_t bytes) {
    return FAILS(malloc) ? NULL : keep(__real_malloc(bytes));
}

void *__wrap_calloc(size_t count, size_t bytes) {
    return FAILS(calloc) ? NULL : keep(__real_calloc(count, bytes));
}

void *__wrap_realloc(void *block, size_t bytes) {
    return FAILS(realloc) ? NULL : keep(__real_realloc(forget(block), bytes));
}

void *__wrap_reallocarray(void *block, size_t count, size_t bytes) {
    return FAILS(reallocarray) ? NULL : keep(__real_reallocarray(forget(block), count, bytes));
}

void *__wrap_aligned_alloc(size_t alignment, size_t bytes) {
    return FAILS(aligned_alloc) ? NULL : keep(__real_aligned_alloc(alignment, bytes));
}

int __wrap_posix_memalign(void **block, size_t alignment, size_t bytes) {
    int error = FAILS(posix_memalign) ? ENOMEM : __real_posix_memalign(block, alignment, bytes);
    if (!error)
        keep(*block);
    return error;
}

char *__wrap_strdup(const char *text) {
    return FAILS(strdup) ? NULL : keep(__real_strdup(text));
}

char *__wrap_strndup(const char *text, size_t length) {
    return FAILS(strndup) ? NULL : keep(__real_strndup(text, length));
}

char *__wrap_realpath(const char *path, char *room) {
    return room ? __real_realpath(path, room) : FAILS(realpath) ? NULL : keep(__real_realpath(path, NULL));
}

char *__wrap_getcwd(char *room, size_t bytes) {
    return room ? __real_getcwd(room, bytes) : FAILS(getcwd) ? NULL : keep(__real_getcwd(NULL, bytes));
}

void __wrap_free(void *block) {
    __real_free(forget(block));
}

void *__wrap_mmap(void *address, size_t bytes, int protection, int flags, int file, off_t offset) {
    void *block = FAILS(mmap) ? MAP_FAILED : __real_mmap(address, bytes, protection, flags, file, offset);
    held += block != MAP_FAILED;
    held_bytes += block != MAP_FAILED ? bytes : 0;
    return block;
}

int __wrap_munmap(void *address, size_t bytes) {
    held--;
    held_bytes -= bytes;
    return __real_munmap(address, bytes);
}

int __wrap_mprotect(void *address, size_t bytes, int protection) {
    return FAILS(mprotect) ? -1 : __real_mprotect(address, bytes, protection);
}

void *__wrap_tsearch(const void *key, void **tree, int (*compare)(const void *, const void *)) {
    return FAILS(tsearch) ? NULL : __real_tsearch(key, tree, compare);
}

int __wrap_glob(const char *pattern, int flags, int (*on_error)(const char *, int), glob_t *matches) {
    return FAILS(glob) ? GLOB_NOSPACE : __real_glob(pattern, flags, on_error, matches);
}

DIR *__wrap_opendir(const char *path) {
    return FAILS(opendir) ? NULL : __real_opendir(path);
}

FILE *__wrap_fopen(const char *path, const char *mode) {
    return FAILS(fopen) ? NULL : __real_fopen(path, mode);
}

locale_t __wrap_newlocale(int mask, const char *name, locale_t base) {
    return FAILS(newlocale) ? (locale_t)0 : __real_newlocale(mask, name, base);
}

typedef struct {
    void *(*run)(void *);
    void *argument;
} Start;

static void *run_counted(void *given) {
    Start start = *(Start *)given;
    __real_free(given);
    void *result = start.run(start.argument);
    threads--;
    return result;
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                          void *argument) {
    Start *start = FAILS(pthread_create) ? NULL : __real_malloc(sizeof *start);
    if (!start)
        return EAGAIN;
    *start = (Start){run, argument};
    threads++;
    if (__real_pthread_create(thread, attributes, run_counted, start) != 0)
        abort();
    return 0;
}

void await_threads(void) {
    while (threads > 0)
        usleep(100);
}
