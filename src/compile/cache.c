/* An entry is named by the digest of its request and its headers, and holds each part behind its length.
 *
 * Where a macro names a header, a second entry is named by the request alone. It holds the paths that the
 * compiler read last time, and so says which files make up the first one's name. As long as none of these
 * changes or is hidden by a new one, the compiler would read the same again. */
#include <string.h>

#include "base/clock.h"
#include "compile/steps.h"
#include "compile/store.h"

/* Raise it when an entry's layout, or an option that compiling adds by itself, changes. */
#define ENTRY_VERSION "3"

static void append_word(Text *key, const char *word) {
    text_append(key, word, strlen(word) + 1);
}

static void append_words(Text *key, const char *const *words) {
    while (*words)
        append_word(key, *words++);
    append_word(key, "\n");
}

static Status digest_request(const CompileRequest *request, Digest *digest) {
    Text key = {0};
    append_words(&key, (const char *[]){ENTRY_VERSION, request->arch, request->path, request->source, NULL});
    append_words(&key, request->options);
    append_words(&key, request->expressions);
    append_words(&key, request->libraries);
    text_format(&key, "%d\n", request->compiler);
    if (request->compiler != COMPILER_NVRTC)
        nvcc_identify(&key);
    Status status = nvrtc_identify(&key);
    *digest = key.failed ? (Digest){0} : digest_of(key.bytes, key.length);
    text_free(&key);
    return status;
}

typedef struct {
    Survey survey;
    Digest name; /* empty where the headers cannot all be known */
} Address;

/* `headers` gets the user's, in place of those that it had. */
static Address find_address(const CompileRequest *request, Digest base, const Text *inputs, Text *headers) {
    Text key = {0};
    append_word(&key, base.hex);
    text_free(headers);
    Address address = {.survey = survey_headers(request, inputs, &key, headers)};
    if (*base.hex && !key.failed && !inputs->failed && !address.survey.is_blind &&
        (!address.survey.needs_inputs || inputs->length))
        address.name = digest_of(key.bytes, key.length);
    text_free(&key);
    return address;
}

static bool unpack(const Text *entry, CompileResult *result) {
    size_t at = 0;
    for (int part = 0; part < PART_COUNT; part++) {
        uint64_t length;
        if (entry->length - at < sizeof length)
            return false;
        memcpy(&length, entry->bytes + at, sizeof length);
        at += sizeof length;
        if (length > entry->length - at)
            return false;
        text_append(&result->parts[part], entry->bytes + at, length);
        if (result->parts[part].failed)
            return false;
        at += length;
    }
    return true;
}

static bool load(Digest name, CompileResult *result) {
    Text entry = {0};
    bool found = store_read(SHELF_KERNELS, name, &entry) && unpack(&entry, result);
    if (!found)
        free_parts(result);
    text_free(&entry);
    return found;
}

static void store(Digest name, const CompileResult *result) {
    Text entry = {0};
    for (int part = 0; part < PART_COUNT; part++) {
        uint64_t length = result->parts[part].length;
        text_append(&entry, &length, sizeof length);
        text_append(&entry, result->parts[part].bytes, length);
    }
    if (!entry.failed)
        store_write(SHELF_KERNELS, name, entry.bytes, entry.length);
    text_free(&entry);
}

/* A time that parts earlier changes of files from later ones. Files get theirs from a clock that lags by some
 * milliseconds, so it waits for that. */
static int64_t mark_time(void) {
    int64_t mark = clock_nanoseconds(CLOCK_REALTIME);
    while (clock_nanoseconds(CLOCK_REALTIME_COARSE) <= mark && clock_nanoseconds(CLOCK_REALTIME) >= mark)
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    return mark;
}

/* A header that was saved while the compiler ran would file the result under the wrong name. One that only
 * the compiler could find was not read beforehand, so its time must tell. */
static Status compile_and_store(const CompileRequest *request, Digest base, Address before,
                                Interrupt interrupt, CompileResult *result) {
    result->lists_inputs = before.survey.needs_inputs;
    int64_t begun = result->lists_inputs ? mark_time() : 0;
    TRY(compile_afresh(request, interrupt, result));
    for (int part = 0; part < PART_COUNT; part++)
        TRY(text_status(&result->parts[part]));
    Digest base_after;
    if (!result->compiled || digest_request(request, &base_after) != STATUS_OK)
        return STATUS_OK;
    Address after = find_address(request, base_after, &result->inputs, &result->headers);
    bool is_steady = result->lists_inputs
                         ? after.survey.last_change <= begun && strcmp(base_after.hex, base.hex) == 0
                         : strcmp(after.name.hex, before.name.hex) == 0;
    if (*after.name.hex && is_steady) {
        store(after.name, result);
        if (result->lists_inputs)
            store_write(SHELF_KERNELS, base, result->inputs.bytes, result->inputs.length);
    }
    return text_status(&result->headers);
}

Status compile_through_cache(const CompileRequest *request, Interrupt interrupt, CompileResult *result) {
    Digest base;
    TRY(digest_request(request, &base));
    Text inputs = {0};
    if (*base.hex)
        store_read(SHELF_KERNELS, base, &inputs);
    Address address = find_address(request, base, &inputs, &result->headers);
    text_free(&inputs);
    TRY(text_status(&result->headers));
    if (!address.survey.needs_inputs)
        result->digest = address.name;
    result->compiled = result->cached = *address.name.hex && load(address.name, result);
    return result->cached ? STATUS_OK : compile_and_store(request, base, address, interrupt, result);
}
