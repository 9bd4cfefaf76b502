/* Finds the headers of a source without preprocessing it. It follows every #include, live or not, into every
 * folder that has the name, so it may find too many and never too few.
 *
 * Where a macro names a header, it needs the list of the files that a compile has read. The name was then
 * some tail of one of those paths, so it follows every tail, and also finds a new header that would now be
 * read in the place of a listed one. */
#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/names.h"
#include "base/toolkit.h"
#include "compile/command.h"
#include "compile/steps.h"

enum { FILTER_SLOTS = 1 << 14 };

typedef struct {
    Text folders;                /* each ends in a NUL */
    Text beside;                 /* the same, of the files in which a macro names a header */
    Names tried, seen, searched; /* paths as they were spelled; files; and folders searched for tails */
    Text *key, *headers;
    Survey survey;
} Scan;

static void scan_text(Scan *, const char *text, const char *path);

static bool is_new(Scan *scan, Names *names, const char *name) {
    if (names_has(names, name))
        return false;
    bool kept = names_keep(names, name) != NULL;
    scan->survey.is_blind |= !kept;
    return kept;
}

/* The same file in another folder, through a link, has other neighbours. */
static bool is_first_visit(Scan *scan, const char *path) {
    char folder[PATH_MAX], real[PATH_MAX], name[2 * PATH_MAX];
    format_path(folder, "%.*s/", (int)folder_length(path), path);
    snprintf(name, sizeof name, "%s%s", realpath(folder, real) ? real : "", path + folder_length(path));
    return is_new(scan, &scan->seen, name);
}

/* Whether it is a file. Its time of change counts, for no copy or move can set that back. */
static bool note_file(Scan *scan, const char *path) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    /* A file system without fractions of a second rounds down, by as much as two. */
    int64_t changed = nanoseconds_of(status.st_ctim) + (status.st_ctim.tv_nsec ? 0 : 2000000000);
    scan->survey.last_change = changed > scan->survey.last_change ? changed : scan->survey.last_change;
    return true;
}

static void add_user_header(Scan *scan, const char *path) {
    Text content = {0};
    if (read_file(path, &content) != STATUS_OK || !note_file(scan, path))
        scan->survey.is_blind = true;
    text_format(scan->key, "%s %s\n", path, digest_of(content.bytes, content.length).hex);
    text_append(scan->headers, path, strlen(path) + 1);
    scan_text(scan, text_string(&content), path);
    text_free(&content);
}

/* The toolkit's and the system's headers change only with an upgrade, so their size and time stand for their
 * content. */
static void try_folder(Scan *scan, const char *folder, size_t length, const char *name, bool toolkit) {
    char path[PATH_MAX];
    format_path(path, "%.*s/%s", *name == '/' ? 0 : (int)length, folder, name + (*name == '/'));
    if (is_new(scan, &scan->tried, path) && note_file(scan, path) && is_first_visit(scan, path))
        toolkit ? append_file_identity(scan->key, path) : add_user_header(scan, path);
}

static void follow(Scan *scan, const char *name, const char *includer) {
    try_folder(scan, includer, folder_length(includer), name, false);
    try_folder(scan, ".", 1, name, false);
    const char *folders = scan->folders.bytes;
    for (size_t at = 0; at < scan->folders.length; at += strlen(folders + at) + 1)
        try_folder(scan, folders + at, strlen(folders + at), name, false);
    for (const char *const *folder = toolkit_includes(); *folder; folder++)
        try_folder(scan, *folder, strlen(*folder), name, true);
    try_folder(scan, "/usr/local/include", strlen("/usr/local/include"), name, false);
    try_folder(scan, "/usr/include", strlen("/usr/include"), name, true);
}

static bool comes_after(const char *text, const char *at, const char *word) {
    return (size_t)(at - text) >= strlen(word) && memcmp(at - strlen(word), word, strlen(word)) == 0;
}

/* Whether the word "include" at `word` belongs to a directive. */
static bool is_directive(const char *text, const char *word) {
    while (word > text && strchr(" \t", word[-1]))
        word--;
    return comes_after(text, word, "#") || comes_after(text, word, "*/");
}

/* False where `opener` starts something that only the compiler can follow. */
static bool follow_literal(Scan *scan, const char *opener, const char *path) {
    if (*opener != '"' && *opener != '<')
        return strchr(")\r\n", *opener) != NULL; /* no name at all, as in "#ifdef __has_include" */
    char name[PATH_MAX];
    format_path(name, "%.*s", (int)strcspn(opener + 1, *opener == '<' ? ">\n" : "\"\n"), opener + 1);
    follow(scan, name, path);
    return true;
}

/* Whether the line that has `at` starts as `#define ANY_HAS_INCLUDE(`. */
static bool is_in_wrapper(const char *text, const char *at) {
    while (at > text && at[-1] != '\n')
        at--;
    char line[128];
    int end = 0;
    snprintf(line, sizeof line, "%.*s", (int)strcspn(at, "\n"), at);
    (void)!sscanf(line, " # define %*[A-Z0-9_]%n", &end);
    return line[end] == '(' && comes_after(line, line + end, "HAS_INCLUDE");
}

/* No list of the files that were read tells which missing one a macro has named in __has_include. Libraries
 * wrap that in a macro of nearly its name, whose uses stand for its definition. */
static void follow_question(Scan *scan, const char *text, const char *opener, const char *path) {
    if (!follow_literal(scan, opener, path) && !is_in_wrapper(text, opener))
        scan->survey.is_blind = true;
}

static void scan_text(Scan *scan, const char *text, const char *path) {
    for (const char *at = strstr(text, "include"); at; at = strstr(at + 1, "include")) {
        const char *opener = at + strlen("include");
        opener += strncmp(opener, "_next", 5) == 0 ? 5 : 0;
        opener += strspn(opener, " \t(");
        if (comes_after(text, at, "__has_")) {
            follow_question(scan, text, opener, path);
        } else if (is_directive(text, at) && !follow_literal(scan, opener, path)) {
            scan->survey.needs_inputs = true;
            text_format(&scan->beside, "%.*s%c", (int)folder_length(path), path, '\0');
        }
    }
    for (const char *at = text; (at = strstr(at, "HAS_INCLUDE("));) {
        at += strlen("HAS_INCLUDE(");
        follow_question(scan, text, at + strspn(at, " \t"), path);
    }
}

/* Whether it is the toolkit's, the system's or the host compiler's. */
static bool is_installed(const char *path) {
    static const char *const marks[] = {"-linux/include/", "/sysroot/usr/include/", "/lib/gcc/",
                                        "/include/c++/"};
    const char *const roots[] = {"/usr/include", toolkit_includes()[0]};
    bool found = false;
    for (size_t i = 0; i < LENGTH(marks); i++)
        found |= strstr(path, marks[i]) != NULL;
    for (size_t i = 0; i < LENGTH(roots) && roots[i]; i++)
        found |= strncmp(path, roots[i], strlen(roots[i])) == 0 && path[strlen(roots[i])] == '/';
    return found;
}

static void add_input(Scan *scan, const char *path) {
    if (!note_file(scan, path))
        scan->survey.is_blind = true;
    else if (is_installed(path))
        append_file_identity(scan->key, path);
    else if (is_new(scan, &scan->tried, path) && is_first_visit(scan, path))
        add_user_header(scan, path);
}

/* Few tails start with a name that the folder has, so a filter of those names spares thousands of calls. */
static void try_tails(Scan *scan, const char *given, const Text *inputs) {
    char folder[PATH_MAX];
    size_t length = strlen(format_path(folder, "%s/", given)) - 1;
    if (!*folder || !is_new(scan, &scan->searched, folder))
        return;
    DIR *listing = opendir(folder);
    if (!listing) {
        scan->survey.is_blind |= errno != ENOENT && errno != ENOTDIR;
        return;
    }
    bool may_have[FILTER_SLOTS] = {false};
    for (const struct dirent *entry; (entry = readdir(listing));)
        may_have[hash_of(entry->d_name, strlen(entry->d_name)) % FILTER_SLOTS] = true;
    closedir(listing);
    for (const char *tail = inputs->bytes, *end = tail + inputs->length; tail < end;) {
        size_t count = strcspn(tail, "/");
        if (count && may_have[hash_of(tail, count) % FILTER_SLOTS])
            try_folder(scan, folder, length, tail, false);
        tail += count + 1;
    }
}

/* The toolkit's and the system's own folders gain headers only with an upgrade, which changes those listed.
 */
static void add_inputs(Scan *scan, const Text *inputs, const char *source) {
    char folder[PATH_MAX];
    text_format(scan->key, "%s\n", digest_of(inputs->bytes, inputs->length).hex);
    for (size_t at = 0; at < inputs->length; at += strlen(inputs->bytes + at) + 1)
        add_input(scan, inputs->bytes + at);
    try_tails(scan, format_path(folder, "%.*s", (int)folder_length(source), source), inputs);
    try_tails(scan, "/usr/local/include", inputs);
    for (size_t at = 0; at < scan->folders.length; at += strlen(scan->folders.bytes + at) + 1)
        try_tails(scan, scan->folders.bytes + at, inputs);
    for (size_t at = 0; at < scan->beside.length; at += strlen(scan->beside.bytes + at) + 1)
        try_tails(scan, scan->beside.bytes + at, inputs);
}

/* The host compiler searches these too. */
static void add_folders_of(Scan *scan, const char *variable) {
    for (const char *rest = getenv(variable); rest && *rest;) {
        size_t length = strcspn(rest, ":");
        text_format(&scan->folders, "%.*s%c", (int)length, rest, '\0');
        rest += length + (rest[length] == ':');
    }
}

/* Whether it hands a folder, a header or more options straight to another program. */
static bool hides_inputs(const char *const *option) {
    const char *passed = option_value(option, "-Xcompiler", "--compiler-options");
    if (passed)
        return strstr(passed, "-I") || strncmp(passed, "-i", 2) == 0 || strstr(passed, ",-i");
    return option_value(option, "-optf", "--options-file") != NULL;
}

/* A static library becomes part of the result. */
static void add_library(Scan *scan, const CompileRequest *request, const char *library) {
    if (*library == '/')
        append_file_identity(scan->key, library);
    for (const char *const *option = request->options; *option; option++) {
        const char *folder = option_value(option, "-L", "--library-path");
        char path[PATH_MAX];
        if (folder)
            append_file_identity(scan->key, format_path(path, "%s/lib%s.a", folder, library));
    }
}

Survey survey_headers(const CompileRequest *request, const Text *inputs, Text *key, Text *headers) {
    Scan scan = {.key = key, .headers = headers};
    for (const char *const *option = request->options; *option; option++) {
        const char *folder = option_value(option, "-I", "--include-path");
        folder = folder ? folder : option_value(option, "-isystem", "--system-include");
        if (folder)
            text_append(&scan.folders, folder, strlen(folder) + 1);
        scan.survey.is_blind |= hides_inputs(option);
    }
    add_folders_of(&scan, "CPATH");
    add_folders_of(&scan, "CPLUS_INCLUDE_PATH");
    for (const char *const *library = request->libraries; *library; library++)
        add_library(&scan, request, *library);
    for (const char *const *option = request->options; *option; option++) {
        const char *header = option_value(option, "-include", "--pre-include");
        if (header)
            follow(&scan, header, request->path);
    }
    scan_text(&scan, request->source, request->path);
    if (scan.survey.needs_inputs && inputs->length)
        add_inputs(&scan, inputs, request->path);
    scan.survey.is_blind |= scan.folders.failed || scan.beside.failed;
    names_free(&scan.tried);
    names_free(&scan.seen);
    names_free(&scan.searched);
    text_free(&scan.folders);
    text_free(&scan.beside);
    return scan.survey;
}

bool scan_headers(const CompileRequest *request, Text *key, Text *headers) {
    Survey survey = survey_headers(request, &(Text){0}, key, headers);
    return !survey.is_blind && !survey.needs_inputs;
}
