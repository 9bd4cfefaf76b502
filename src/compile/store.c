/* A file holds the digest of its content, and then the content. Its time is that of its last use. */
#include "compile/store.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/list.h"
#include "compile/leftovers.h"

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

/* "" where there is to be no cache. */
static const char *cache_folder(char path[static PATH_MAX]) {
    const char *own = getenv("CUDALAB_CACHE"), *shared = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (own && *own)
        return strcmp(own, "0") == 0 ? "" : own;
    if (shared && *shared)
        return format_path(path, "%s/cudalab", shared);
    return home && *home ? format_path(path, "%s/.cache/cudalab", home) : "";
}

/* Of a link, it is the link's own owner. */
static bool is_ours(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0 && status.st_uid == geteuid();
}

/* Makes the folder if need be. False where it is another user's, or cannot be closed to others. */
static bool open_shelf(Shelf shelf, char path[static PATH_MAX]) {
    static const char *const names[SHELF_COUNT] = {[SHELF_KERNELS] = "kernels", [SHELF_ROOFS] = "roofs"};
    char room[PATH_MAX];
    const char *cache = cache_folder(room);
    if (!*cache || make_folder(cache) != STATUS_OK)
        return false;
    mkdir(format_path(path, "%s/%s", cache, names[shelf]), S_IRWXU);
    struct stat status;
    if (!is_ours(path) || stat(path, &status) != 0 || !S_ISDIR(status.st_mode) || status.st_uid != geteuid())
        return false;
    return (status.st_mode & (S_IRWXG | S_IRWXO)) == 0 || chmod(path, status.st_mode & S_IRWXU) == 0;
}

/* Another user may have left a file while the folder was open to them. */
bool store_read(Shelf shelf, Digest name, Text *content) {
    const size_t skip = sizeof(Digest);
    char folder[PATH_MAX], path[PATH_MAX];
    bool found =
        open_shelf(shelf, folder) && is_ours(format_path(path, "%s/%s", folder, name.hex)) && is_file(path) &&
        read_file(path, content) == STATUS_OK && content->length >= skip &&
        memcmp(content->bytes, digest_of(content->bytes + skip, content->length - skip).hex, skip) == 0;
    if (found) {
        memmove(content->bytes, content->bytes + skip, content->length - skip);
        text_truncate(content, content->length - skip);
        utimensat(AT_FDCWD, path, NULL, 0);
    } else {
        text_free(content);
    }
    return found;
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

/* After an entry of this size is written: deletes the least recently used where the folder is too full. */
static void trim(Shelf shelf, const char *folder, size_t added) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static size_t allowances[SHELF_COUNT]; /* none at first: other processes have been at work */
    pthread_mutex_lock(&lock);
    DIR *listing = added > allowances[shelf] ? opendir(folder) : NULL;
    if (listing) {
        allowances[shelf] = limit() / SLACK;
        keep_newest(listing, limit() - allowances[shelf]);
        closedir(listing);
    } else if (added <= allowances[shelf]) {
        allowances[shelf] -= added;
    }
    pthread_mutex_unlock(&lock);
}

void store_write(Shelf shelf, Digest name, const void *bytes, size_t length) {
    char folder[PATH_MAX], path[PATH_MAX];
    if (!open_shelf(shelf, folder) || !*format_path(path, "%s/%s", folder, name.hex))
        return;
    Text entry = {0};
    text_append(&entry, digest_of(bytes, length).hex, sizeof(Digest));
    text_append(&entry, bytes, length);
    sigset_t outer;
    leftovers_hold(&outer);
    bool is_written = !entry.failed && replace_file(path, entry.bytes, entry.length) == STATUS_OK;
    leftovers_release(&outer);
    if (is_written)
        trim(shelf, folder, entry.length);
    text_free(&entry);
}
