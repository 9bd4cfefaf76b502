#include <ctype.h>
#include <nvrtc.h>
#include <string.h>

#include "base/files.h"
#include "base/library.h"
#include "base/list.h"
#include "base/toolkit.h"
#include "compile/inputs.h"
#include "compile/steps.h"
#include "compile/tools.h"

#define LISTING "listing"

// clang-format off
#define NVRTC_FUNCTIONS(X) \
    X(Version) X(GetErrorString) X(CreateProgram) X(DestroyProgram) X(AddNameExpression) X(CompileProgram) \
    X(GetLoweredName) X(GetProgramLogSize) X(GetProgramLog) X(GetCUBINSize) X(GetCUBIN) X(GetPTXSize) \
    X(GetPTX)
// clang-format on

#define DECLARE(name) __typeof__(nvrtc##name) *(name);
#define IMPORT(name) {"nvrtc" #name, &nvrtc.name},

static struct {
    NVRTC_FUNCTIONS(DECLARE)
    int version; /* 1209 for 12.9 */
} nvrtc;

typedef LIST(const char *) Words;

static Status check(nvrtcResult result) {
    if (result == NVRTC_SUCCESS)
        return STATUS_OK;
    return fail(result == NVRTC_ERROR_OUT_OF_MEMORY ? STATUS_NO_MEMORY : STATUS_FAILED, "NVRTC failed: %s",
                nvrtc.GetErrorString(result));
}

static Status import_functions(void) {
    const Import imports[] = {NVRTC_FUNCTIONS(IMPORT)};
    char path[PATH_MAX], builtins[PATH_MAX];
    TRY(find_toolkit_library("libnvrtc", path));
    TRY(library_load(path, imports, LENGTH(imports)));
    int major, minor;
    TRY(check(nvrtc.Version(&major, &minor)));
    nvrtc.version = 100 * major + minor;
    /* NVRTC asks for this by bare name, which finds it only where the folder is on the search path. */
    format_path(builtins, "%.*s/libnvrtc-builtins.so.%d.%d", (int)folder_length(path), path, major, minor);
    library_load(builtins, NULL, 0);
    return STATUS_OK;
}

Status nvrtc_identify(Text *identity) {
    char path[PATH_MAX];
    TRY(find_toolkit_library("libnvrtc", path));
    append_file_identity(identity, path);
    return STATUS_OK;
}

static Status list_options(const CompileRequest *request, Words *options) {
    TRY(LIST_PUSH(options, "-arch"));
    TRY(LIST_PUSH(options, request->arch));
    /* A hit in NVRTC's own cache would lose the log, which has the registers. */
    if (nvrtc.version >= 1209)
        TRY(LIST_PUSH(options, "--no-cache"));
    for (const char *const *option = request->options; *option; option++)
        TRY(LIST_PUSH(options, *option));
    for (const char *const *folder = toolkit_includes(); *folder; folder++) {
        TRY(LIST_PUSH(options, "-I"));
        TRY(LIST_PUSH(options, *folder));
    }
    return STATUS_OK;
}

static Status fetch(nvrtcProgram program, __typeof__(nvrtcGetPTXSize) *get_size, __typeof__(nvrtcGetPTX) *get,
                    Text *part) {
    size_t size;
    TRY(check(get_size(program, &size)));
    char *room = text_extend(part, size);
    if (!room)
        return fail_no_memory();
    return size ? check(get(program, room)) : STATUS_OK;
}

static Status fetch_text(nvrtcProgram program, __typeof__(nvrtcGetPTXSize) *get_size,
                         __typeof__(nvrtcGetPTX) *get, Text *part) {
    TRY(fetch(program, get_size, get, part));
    text_truncate(part, strlen(text_string(part)));
    return STATUS_OK;
}

static Status run(nvrtcProgram program, const CompileRequest *request, Words *options,
                  CompileResult *result) {
    TRY(list_options(request, options));
    for (const char *const *expression = request->expressions; *expression; expression++)
        TRY(check(nvrtc.AddNameExpression(program, *expression)));
    nvrtcResult outcome = nvrtc.CompileProgram(program, (int)options->count, options->items);
    TRY(fetch_text(program, nvrtc.GetProgramLogSize, nvrtc.GetProgramLog, &result->parts[PART_LOG]));
    if (outcome != NVRTC_SUCCESS)
        return result->parts[PART_LOG].length && outcome != NVRTC_ERROR_OUT_OF_MEMORY ? STATUS_OK
                                                                                      : check(outcome);

    TRY(fetch(program, nvrtc.GetCUBINSize, nvrtc.GetCUBIN, &result->parts[PART_CUBIN]));
    TRY(fetch_text(program, nvrtc.GetPTXSize, nvrtc.GetPTX, &result->parts[PART_PTX]));
    for (const char *const *expression = request->expressions; *expression; expression++) {
        const char *lowered;
        TRY(check(nvrtc.GetLoweredName(program, *expression, &lowered)));
        text_format(&result->parts[PART_LOWERED], "%s\n", lowered);
    }
    result->compiled = true;
    return text_status(&result->parts[PART_LOWERED]);
}

/* `extra` is one more option, or NULL. */
static Status attempt(const CompileRequest *request, const char *extra, bool verbose, CompileResult *result) {
    nvrtcProgram program;
    TRY(check(nvrtc.CreateProgram(&program, request->source, request->path, 0, NULL, NULL)));
    Words options = {0};
    Status status = extra ? LIST_PUSH(&options, extra) : STATUS_OK;
    if (status == STATUS_OK && verbose)
        status = LIST_PUSH(&options, "--ptxas-options=-v");
    if (status == STATUS_OK)
        status = run(program, request, &options, result);
    LIST_FREE(&options);
    nvrtc.DestroyProgram(&program);
    return status;
}

/* Without its declarations of textures and of the runtime, NVRTC is a third faster. A source that does not
 * name them cannot miss them, unless through a header or a pasted token, and then it fails to compile. */
static bool may_be_minimal(const CompileRequest *request) {
    static const char *const prefixes[] = {"include", "cuda", "CUDA", "tex", "surf"};
    const char *source = request->source;
    for (size_t i = 0; i < LENGTH(prefixes); i++) {
        for (const char *at = strstr(source, prefixes[i]); at; at = strstr(at + 1, prefixes[i])) {
            if ((at == source || !isalpha((unsigned char)at[-1])) &&
                strncmp(at, "cudalab", strlen("cudalab")) != 0)
                return false;
        }
    }
    return true;
}

/* NVRTC has no option that lists its inputs, but it passes one on to its front end. False where that has
 * written no listing, and the compile must be made without. */
static bool attempt_with_listing(const CompileRequest *request, CompileResult *result) {
    Scratch folder;
    if (scratch_open(&folder) != STATUS_OK)
        return false;
    char option[PATH_MAX];
    Text listing = {0};
    format_path(option, "-Xcudafe=--list=%s/" LISTING, folder.path);
    bool is_listed = attempt(request, option, true, result) == STATUS_OK &&
                     scratch_read(&folder, LISTING, &listing) == STATUS_OK && listing.length &&
                     scratch_has_room(&folder);
    if (is_listed && result->compiled)
        inputs_from_listing(&listing, &result->inputs);
    text_free(&listing);
    scratch_close(&folder);
    return is_listed;
}

Status nvrtc_compile(const CompileRequest *request, CompileResult *result) {
    static Loading loading = {.lock = PTHREAD_MUTEX_INITIALIZER};
    TRY(load_once(&loading, import_functions));
    if (may_be_minimal(request))
        TRY(attempt(request, "--minimal", true, result));
    if (result->compiled)
        return STATUS_OK;
    text_free(&result->parts[PART_LOG]);
    if (!result->lists_inputs || !attempt_with_listing(request, result)) {
        for (CompilePart part = PART_CUBIN; part <= PART_LOWERED; part++)
            text_free(&result->parts[part]);
        result->compiled = false;
        TRY(attempt(request, NULL, true, result));
    }
    const char *log = text_string(&result->parts[PART_LOG]);
    if (result->compiled || !strstr(log, "ptxas info") || strstr(log, "ptxas error"))
        return STATUS_OK;
    /* NVRTC gives the assembler's statistics in place of its errors, as for too much shared memory. */
    text_free(&result->parts[PART_LOG]);
    return attempt(request, NULL, false, result);
}
