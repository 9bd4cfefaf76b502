/* The clearing runs in a signal's handler, so that the interrupted thread does nothing more. It therefore
 * allocates nothing, which rules out nftw. */
#include "compile/leftovers.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/process.h"
#include "base/status.h"

enum { PATIENCE_MILLISECONDS = 2000, SWEEPS = 3 };

static const int endings[] = {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGALRM, SIGTERM, SIGXCPU};
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Leftover *first;
static pid_t owner; /* a fork has the list too */
static atomic_bool is_cleared;

/* A file that comes or moves meanwhile can escape one sweep. */
static void remove_at(int parent, const char *name) {
    if (unlinkat(parent, name, 0) == 0)
        return;
    for (int sweep = 0; sweep < SWEEPS; sweep++) {
        int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        struct dirent64 room[2];
        for (ssize_t got; folder >= 0 && (got = getdents64(folder, room, sizeof room)) > 0;) {
            for (const char *at = (const char *)room; at < (const char *)room + got;) {
                const struct dirent64 *entry = (const void *)at;
                if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
                    remove_at(folder, entry->d_name);
                at += entry->d_reclen;
            }
        }
        if (folder >= 0)
            close(folder);
        if (unlinkat(parent, name, AT_REMOVEDIR) == 0 || folder < 0)
            return;
    }
}

void remove_tree(const char *path) {
    remove_at(AT_FDCWD, path);
}

/* It keeps the lock. The holder may be waiting for a lock of the interrupted thread's, such as malloc's, so
 * the wait has an end. */
static void clear(void) {
    if (owner != getpid() || is_cleared)
        return;
    sigset_t all, outer;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &outer);
    for (int waited = 0; pthread_mutex_trylock(&lock) != 0 && waited < PATIENCE_MILLISECONDS; waited++)
        poll(NULL, 0, 1);
    for (const Leftover *item = first; item; item = item->next) {
        if (!item->folder && kill(-item->group, SIGKILL) == 0 &&
            poll(&(struct pollfd){.fd = item->output}, 1, PATIENCE_MILLISECONDS) > 0) /* until it hangs up */
            waitpid(item->group, NULL, 0);
    }
    for (const Leftover *item = first; item; item = item->next) {
        if (item->folder)
            remove_tree(item->folder);
    }
    is_cleared = true;
    pthread_sigmask(SIG_SETMASK, &outer, NULL);
}

static void on_ending(int number) {
    clear();
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    raise(number);
    pthread_sigmask(SIG_UNBLOCK, &one, NULL);
}

/* A signal that is ignored, or that has a handler, stays so. None ends a container's first process. */
static void watch_endings(void) {
    if (!owner) {
        owner = getpid();
        atexit(clear);
        at_quick_exit(clear);
    }
    struct sigaction action = {.sa_handler = on_ending}, present;
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < LENGTH(endings) && owner != 1; i++) {
        if (sigaction(endings[i], NULL, &present) == 0 && present.sa_handler == SIG_DFL)
            sigaction(endings[i], &action, NULL);
    }
}

void leftovers_hold(sigset_t *outer) {
    sigset_t held;
    sigemptyset(&held);
    for (size_t i = 0; i < LENGTH(endings); i++)
        sigaddset(&held, endings[i]);
    pthread_sigmask(SIG_BLOCK, &held, outer);
    pthread_mutex_lock(&lock);
    if (process_is_ours())
        watch_endings();
}

void leftovers_release(const sigset_t *outer) {
    int error = errno;
    pthread_mutex_unlock(&lock);
    pthread_sigmask(SIG_SETMASK, outer, NULL);
    errno = error;
}

void leftovers_add(Leftover *item) {
    item->next = first;
    first = item;
}

void leftovers_drop(Leftover *item) {
    sigset_t outer;
    leftovers_hold(&outer);
    Leftover **link = &first;
    while (*link && *link != item)
        link = &(*link)->next;
    if (*link)
        *link = item->next;
    leftovers_release(&outer);
}
