#include "compile/store.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/list.h"

enum {
    DEFAULT_MEGABYTES = 1024,
    ENTRY_DIGITS = 32,
    SLACK = 16, /* the folder is listed again once this fraction of the limit has been added */
};

typedef struct {
    struct timespec used;
    size_t bytes;
    char name[64];
} Entry;

bool store_open(const char *folder) {
    struct stat status;
    if (make_folder(folder) != STATUS_OK || stat(folder, &status) != 0 || status.st_uid != geteuid())
        return false;
    return (status.st_mode & (S_IRWXG | S_IRWXO)) == 0 || chmod(folder, status.st_mode & S_IRWXU) == 0;
}

void store_touch(const char *path) {
    utimensat(AT_FDCWD, path, NULL, 0);
}

static size_t limit(void) {
    const char *setting = getenv("CUDALAB_CACHE_MB");
    double megabytes = setting ? (double)strtoul(setting, NULL, 10) : 0;
    return (size_t)(megabytes >= 1 && megabytes < 1e12 ? megabytes : DEFAULT_MEGABYTES) << 20;
}

static int newest_first(const void *left, const void *right) {
    struct timespec a = ((const Entry *)left)->used, b = ((const Entry *)right)->used;
    if (a.tv_sec != b.tv_sec)
        return a.tv_sec > b.tv_sec ? -1 : 1;
    return (a.tv_nsec < b.tv_nsec) - (a.tv_nsec > b.tv_nsec);
}

/* Only what is named by a digest is ours: an entry, or the draft of one that a killed process left. */
static void keep_newest(DIR *folder, size_t room) {
    LIST(Entry) entries = {0};
    for (const struct dirent *file; (file = readdir(folder));) {
        struct stat status;
        Entry entry = {.bytes = 0};
        size_t length = strlen(file->d_name);
        if (strspn(file->d_name, "0123456789abcdef") != ENTRY_DIGITS || length >= sizeof entry.name ||
            fstatat(dirfd(folder), file->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        entry.used = status.st_mtim;
        entry.bytes = (size_t)status.st_size;
        memcpy(entry.name, file->d_name, length);
        if (LIST_PUSH(&entries, entry) != STATUS_OK)
            break;
    }
    if (entries.items)
        qsort(entries.items, entries.count, sizeof(Entry), newest_first);
    for (size_t i = 0, total = 0; entries.items && i < entries.count; i++) {
        total += entries.items[i].bytes;
        if (total > room)
            unlinkat(dirfd(folder), entries.items[i].name, 0);
    }
    LIST_FREE(&entries);
}

void store_trim(const char *folder, size_t added) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static size_t allowance; /* none at first: other processes have been at work */
    pthread_mutex_lock(&lock);
    DIR *listing = added > allowance ? opendir(folder) : NULL;
    if (listing) {
        allowance = limit() / SLACK;
        keep_newest(listing, limit() - allowance);
        closedir(listing);
    } else if (added <= allowance) {
        allowance -= added;
    }
    pthread_mutex_unlock(&lock);
}
