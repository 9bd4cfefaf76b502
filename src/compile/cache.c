/* An entry is a file named by the digest of its request. It holds the digest of the rest, then each part
 * behind its length. One that does not add up is compiled again. */
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "compile/steps.h"
#include "compile/store.h"

/* Raise it when an entry's layout, or an option that compiling adds by itself, changes. */
#define ENTRY_VERSION "3"

bool cache_folder(Text *path) {
    const char *own = getenv("CUDALAB_CACHE"), *shared = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (own && *own)
        text_format(path, "%s", strcmp(own, "0") == 0 ? "" : own);
    else if (shared && *shared)
        text_format(path, "%s/cudalab", shared);
    else if (home && *home)
        text_format(path, "%s/.cache/cudalab", home);
    return path->length > 0 && !path->failed;
}

static void append_word(Text *key, const char *word) {
    text_append(key, word, strlen(word) + 1);
}

static void append_words(Text *key, const char *const *words) {
    while (*words)
        append_word(key, *words++);
    append_word(key, "\n");
}

static Status digest_request(const CompileRequest *request, Text *headers, Digest *digest) {
    Text key = {0};
    append_words(&key, (const char *[]){ENTRY_VERSION, request->arch, request->path, request->source, NULL});
    append_words(&key, request->options);
    append_words(&key, request->expressions);
    append_words(&key, request->libraries);
    text_format(&key, "%d\n", request->compiler);
    if (request->compiler != COMPILER_NVRTC)
        nvcc_identify(&key);
    Status status = nvrtc_identify(&key);
    bool known = status == STATUS_OK && scan_headers(request, &key, headers) && !key.failed;
    *digest = known ? digest_of(key.bytes, key.length) : (Digest){0};
    text_free(&key);
    return status;
}

static bool unpack(const Text *entry, CompileResult *result) {
    size_t at = sizeof(Digest);
    if (entry->length < at || memcmp(entry->bytes, digest_of(entry->bytes + at, entry->length - at).hex, at))
        return false;
    bool whole = true;
    for (int part = 0; part < PART_COUNT && whole; part++) {
        uint64_t length = 0;
        whole = entry->length - at >= sizeof length;
        if (whole)
            memcpy(&length, entry->bytes + at, sizeof length);
        at += sizeof length;
        whole = whole && length <= entry->length - at;
        if (whole)
            text_append(&result->parts[part], entry->bytes + at, length);
        whole = whole && !result->parts[part].failed;
        at += length;
    }
    for (int part = 0; part < PART_COUNT && !whole; part++)
        text_free(&result->parts[part]);
    return whole;
}

static bool load(const char *path, CompileResult *result) {
    Text entry = {0};
    bool found = read_file(path, &entry) == STATUS_OK && unpack(&entry, result);
    text_free(&entry);
    if (found)
        store_touch(path);
    return found;
}

static void store(const char *path, const CompileResult *result) {
    Text entry = {0};
    text_extend(&entry, sizeof(Digest));
    for (int part = 0; part < PART_COUNT; part++) {
        uint64_t length = result->parts[part].length;
        text_append(&entry, &length, sizeof length);
        text_append(&entry, result->parts[part].bytes, length);
    }
    char *folder = strndup(path, folder_length(path));
    if (!entry.failed && folder) {
        Digest checksum = digest_of(entry.bytes + sizeof checksum, entry.length - sizeof checksum);
        memcpy(entry.bytes, &checksum, sizeof checksum);
        if (replace_file(path, entry.bytes, entry.length) == STATUS_OK)
            store_trim(folder, entry.length);
    }
    free(folder);
    text_free(&entry);
}

/* A header that was saved while the compiler ran would file the result under the wrong digest. */
static bool is_unchanged(const CompileRequest *request, const Digest *before) {
    Text headers = {0};
    Digest after;
    bool same = digest_request(request, &headers, &after) == STATUS_OK && strcmp(after.hex, before->hex) == 0;
    text_free(&headers);
    return same;
}

Status compile_through_cache(const CompileRequest *request, Interrupt interrupt, CompileResult *result) {
    TRY(digest_request(request, &result->headers, &result->digest));
    Text path = {0};
    bool usable = *result->digest.hex && cache_folder(&path);
    text_format(&path, "/kernels");
    usable = usable && !path.failed && store_open(path.bytes);
    text_format(&path, "/%s", result->digest.hex);
    usable = usable && !path.failed;
    result->compiled = result->cached = usable && load(path.bytes, result);
    Status status = result->cached ? STATUS_OK : compile_afresh(request, interrupt, result);
    if (usable && status == STATUS_OK && result->compiled && !result->cached &&
        is_unchanged(request, &result->digest))
        store(path.bytes, result);
    text_free(&path);
    return status;
}
