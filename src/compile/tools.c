#include "compile/tools.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"
#include "base/toolkit.h"

enum { POLL_MILLISECONDS = 20, ROOM_FOR_NVCC = 16 << 20, LOG_QUOTED = 1000 };

bool is_plain_word(const char *text) {
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=,.:/";
    return *text && !text[strspn(text, plain)];
}

/* Absolute, for the program starts in another folder. */
static bool accept_program(const char *folder, size_t length, const char *name, char path[static PATH_MAX]) {
    char real[PATH_MAX];
    return realpath(format_path(path, "%.*s/", (int)length, folder), real) &&
           is_file(format_path(path, "%s/%s", real, name)) && access(path, X_OK) == 0;
}

bool find_on_path(const char *name, char path[static PATH_MAX]) {
    for (const char *rest = getenv("PATH"); rest && *rest;) {
        size_t length = strcspn(rest, ":");
        if (length && accept_program(rest, length, name, path))
            return true;
        rest += length + (rest[length] == ':');
    }
    return false;
}

Status find_tool(const char *name, char path[static PATH_MAX]) {
    const char *chosen = strcmp(name, "nvcc") == 0 ? getenv("CUDALAB_NVCC") : NULL;
    if (chosen && *chosen) {
        const char *slash = strrchr(chosen, '/');
        if (slash && accept_program(chosen, (size_t)(slash - chosen), slash + 1, path))
            return STATUS_OK;
        return fail(STATUS_FORBIDDEN, "CUDALAB_NVCC is '%s', which is not the path of nvcc", chosen);
    }
    char folder[PATH_MAX];
    format_path(folder, "%s/bin", toolkit_root() ? toolkit_root() : "/usr");
    bool found = accept_program(folder, strlen(folder), name, path) || find_on_path(name, path);
    return found ? STATUS_OK
                 : fail(STATUS_FORBIDDEN, "there is no %s in the CUDA toolkit or on PATH; install it", name);
}

Status scratch_open(Scratch *folder) {
    const char *parent = getenv("TMPDIR");
    if (!parent || *parent != '/' || !is_plain_word(parent) || !is_folder(parent))
        parent = "/tmp";
    format_path(folder->path, "%s/cudalab-XXXXXX", parent);
    folder->leftover = (Leftover){.folder = folder->path};
    sigset_t outer;
    leftovers_hold(&outer);
    bool is_made = mkdtemp(folder->path) != NULL;
    if (is_made)
        leftovers_add(&folder->leftover);
    leftovers_release(&outer);
    if (is_made)
        return STATUS_OK;
    *folder->path = '\0';
    return fail(STATUS_FAILED, "cannot make a folder in %s: %s; set TMPDIR", parent, strerror(errno));
}

void scratch_close(Scratch *folder) {
    if (!*folder->path)
        return;
    remove_tree(folder->path);
    leftovers_drop(&folder->leftover);
    *folder->path = '\0';
}

Status scratch_write(const Scratch *folder, const char *name, const void *bytes, size_t length) {
    char path[PATH_MAX], parent[PATH_MAX];
    if (!*format_path(path, "%s/%s", folder->path, name))
        return fail(STATUS_FAILED, "cannot write %s/%s: %s", folder->path, name, strerror(ENAMETOOLONG));
    sigset_t outer;
    leftovers_hold(&outer); /* or it could make the folder again as the process ends */
    Status status = make_folder(format_path(parent, "%.*s", (int)folder_length(path), path));
    if (status == STATUS_OK)
        status = replace_file(path, bytes, length);
    leftovers_release(&outer);
    return status;
}

Status scratch_read(const Scratch *folder, const char *name, Text *content) {
    char path[PATH_MAX];
    return read_file(format_path(path, "%s/%s", folder->path, name), content);
}

bool scratch_has_room(const Scratch *folder) {
    struct statvfs disk;
    return statvfs(folder->path, &disk) != 0 || !disk.f_blocks ||
           disk.f_bavail * disk.f_frsize >= ROOM_FOR_NVCC;
}

/* The caller's, but with messages in English, which cudalab reads, and with temporary files in the folder. */
static char **new_environment(void) {
    size_t count = 0, kept = 0;
    while (environ && environ[count])
        count++;
    char **entries = (char **)calloc(count + 3, sizeof *entries);
    if (!entries)
        return NULL;
    entries[kept++] = "LC_ALL=C";
    entries[kept++] = "TMPDIR=.";
    for (size_t i = 0; i < count; i++) {
        if (strncmp(environ[i], "LC_ALL=", 7) != 0 && strncmp(environ[i], "TMPDIR=", 7) != 0)
            entries[kept++] = environ[i];
    }
    return entries;
}

/* In a process group of its own, so that one signal reaches the programs that it starts. */
static int spawn(const char *const *words, const char *folder, int output, pid_t *child) {
    char **environment = new_environment();
    if (!environment)
        return ENOMEM;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addchdir_np(&actions, folder);
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    int error = posix_spawn(child, words[0], &actions, &attributes, (char *const *)words, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    free((void *)environment);
    return error;
}

/* Reads until every program of the group has closed its end, so that none of them outlives the folder. */
static Status collect(int output, pid_t child, Interrupt interrupt, Text *log) {
    Status status = STATUS_OK;
    for (ssize_t got = 1; got > 0 || (got < 0 && errno == EINTR);) {
        if (status == STATUS_OK) {
            status = check_interrupt(interrupt);
            if (status != STATUS_OK)
                kill(-child, SIGKILL);
        }
        if (poll(&(struct pollfd){.fd = output, .events = POLLIN}, 1, POLL_MILLISECONDS) <= 0)
            continue;
        char buffer[4096];
        got = read(output, buffer, sizeof buffer);
        text_append(log, buffer, got > 0 ? (size_t)got : 0);
    }
    return status;
}

/* A full disk must not pass for an error in the source, which a journal would keep. Not every program says
 * what it met, and each deletes its files as it fails. */
static Status check_room(const char *program, const Scratch *folder, const Text *log) {
    static const char *const signs[] = {"No space left on device", "Disk quota exceeded", "File too large",
                                        "File size limit exceeded"};
    const char *path = folder->path, *said = text_string(log);
    bool is_full = !scratch_has_room(folder);
    for (size_t i = 0; i < LENGTH(signs); i++)
        is_full |= strstr(said, signs[i]) != NULL;
    if (!is_full)
        return STATUS_OK;
    return fail(
        STATUS_FAILED,
        "%s failed with too little room for its files in %.*s; free some, or set TMPDIR. It said: %.*s",
        program, (int)folder_length(path), path, LOG_QUOTED, said);
}

Status run_tool(const char *const *words, const Scratch *folder, Interrupt interrupt, Text *log,
                bool *succeeded) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return fail(STATUS_FAILED, "cannot run %s: %s", words[0], strerror(errno));
    pid_t child = 0;
    sigset_t outer;
    leftovers_hold(&outer);
    int error = spawn(words, folder->path, ends[1], &child);
    close(ends[1]);
    Leftover group = {.group = child, .output = ends[0]};
    if (!error)
        leftovers_add(&group);
    leftovers_release(&outer);
    Status status = error ? fail(STATUS_FAILED, "cannot run %s: %s", words[0], strerror(error))
                          : collect(ends[0], child, interrupt, log);
    leftovers_drop(&group);
    close(ends[0]);
    /* Where the host application reaps children itself, the outcome stays 0, and a missing output tells. */
    int outcome = 0;
    while (!error && waitpid(child, &outcome, 0) < 0 && errno == EINTR)
        continue;
    if (WIFSIGNALED(outcome))
        text_format(log, "error: %s was ended by signal %d\n", words[0], WTERMSIG(outcome));
    *succeeded = outcome == 0;
    TRY(status);
    TRY(text_status(log));
    return *succeeded ? STATUS_OK : check_room(words[0], folder, log);
}

Status disassemble(const void *cubin, size_t bytes, Interrupt interrupt, Text *listing) {
    char tool[PATH_MAX];
    Scratch folder;
    TRY(find_tool("nvdisasm", tool));
    TRY(scratch_open(&folder));
    const char *const words[] = {tool, "-c", "-gi", "-hex", "code.cubin", NULL};
    bool succeeded = false;
    Status status = scratch_write(&folder, "code.cubin", cubin, bytes);
    if (status == STATUS_OK)
        status = run_tool(words, &folder, interrupt, listing, &succeeded);
    scratch_close(&folder);
    TRY(status);
    return succeeded ? STATUS_OK : fail(STATUS_FORBIDDEN, "nvdisasm failed: %.300s", text_string(listing));
}
