/* Compiles with the toolkit's programs: a source to a module, a shared library or a program, and PTX to a
 * module. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "compile/command.h"
#include "compile/inputs.h"
#include "compile/steps.h"
#include "compile/tools.h"

/* It lies so deep that `#include "../../x.h"` finds nothing in the folders above the scratch one. */
#define SOURCE "_/_/_/_/_/_/_/_/cudalab_unit.cu"
#define PTX "cudalab_unit.ptx"
#define CUBIN "cudalab_unit.cubin"
#define OBJECT "cudalab_unit.o"
#define RULE "cudalab_unit.d"
#define NAME_VARIABLE "__cudalab_name_"

/* What would end the process or its use of the GPU goes to kernels/builtin/host.cu instead, and so does the
 * making of streams. Nothing but cudalab's entries is exported, so two builds of one source share no
 * variable. */
static const char LINKER_OPTIONS[] =
    "-Wl,--wrap=exit,--wrap=_exit,--wrap=_Exit,--wrap=quick_exit,--wrap=abort,--wrap=__assert_fail\n"
    "-Wl,--wrap=cudaDeviceReset,--wrap=cudaThreadExit,--wrap=cudaSetDevice\n"
    "-Wl,--wrap=cudaStreamCreate,--wrap=cudaStreamCreateWithFlags,--wrap=cudaStreamCreateWithPriority\n"
    "-Wl,--wrap=cudaStreamDestroy\n"
    "-Wl,--version-script=exports,--gc-sections,--no-undefined\n";
static const char EXPORTS[] = "{ global: __cudalab_*; local: *; };\n";
/* The object goes in the response file, ahead of its libraries, and nvcc insists on an input of its own. */
static const char EMPTY_ARCHIVE[] = "!<arch>\n";

typedef struct {
    const CompileRequest *request;
    CompileResult *result;
    Interrupt interrupt;
    char program[PATH_MAX];
    Scratch folder;
    Command command;
    bool succeeded; /* every step so far */
} Build;

void nvcc_identify(Text *identity) {
    static const char *const programs[] = {"nvcc", "ptxas"};
    static const char *const settings[] = {"NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN"};
    char path[PATH_MAX];
    for (size_t i = 0; i < LENGTH(programs); i++) {
        if (find_tool(programs[i], path) == STATUS_OK)
            append_file_identity(identity, path);
    }
    if (find_on_path("gcc", path))
        append_file_identity(identity, path);
    for (size_t i = 0; i < LENGTH(settings); i++) {
        const char *value = getenv(settings[i]);
        text_format(identity, "%s\n", value ? value : "");
    }
}

static Status write_text(const Build *build, const char *name, const Text *text) {
    TRY(text_status(text));
    return scratch_write(&build->folder, name, text_string(text), text->length);
}

static bool reads_source(const char *const *words) {
    while (*words && strcmp(*words, SOURCE) != 0)
        words++;
    return *words != NULL;
}

/* Runs the program with these words and then the user's, unless an earlier step has failed. */
static Status step(Build *build, const char *const *words) {
    if (!build->succeeded)
        return STATUS_OK;
    size_t count = 0, own = build->command.words.count;
    while (words[count])
        count++;
    const char **all = (const char **)calloc(count + own + 9, sizeof *all), **next = all;
    if (!all)
        return fail_no_memory();
    *next++ = build->program;
    /* Given -arch sm_90a alone, nvcc would build for plain compute_90 as well. */
    char virtual[32];
    snprintf(virtual, sizeof virtual, "compute%s", strchrnul(build->request->arch, '_'));
    *next++ = "-arch";
    if (build->request->compiler != COMPILER_PTXAS) {
        *next++ = virtual;
        *next++ = "-code";
    }
    *next++ = build->request->arch;
    if (build->result->lists_inputs && reads_source(words)) {
        *next++ = "-MD";
        *next++ = "-MF";
        *next++ = RULE;
    }
    for (size_t i = 0; i < count + own; i++) {
        const char *word = i < count ? words[i] : build->command.words.items[i - count];
        if (strcmp(word, "-cudart=none") != 0 || strcmp(words[0], "-dlink") != 0) /* nvcc refuses the pair */
            *next++ = word;
    }
    Status status =
        run_tool(all, &build->folder, build->interrupt, &build->result->parts[PART_LOG], &build->succeeded);
    free((void *)all);
    return status;
}

static Status fetch(Build *build, const char *name, CompilePart part) {
    return build->succeeded ? scratch_read(&build->folder, name, &build->result->parts[part]) : STATUS_OK;
}

/* nvcc has no name expressions. A variable that holds each address instantiates it, and shows its name. */
static Status write_source(Build *build) {
    Text source = {0};
    text_format(&source, "%s", text_string(&build->command.preamble));
    command_add_source(&build->command, build->request, &source);
    for (size_t i = 0; build->request->expressions[i]; i++)
        text_format(&source,
                    "\n#line 1 \"" NAME_MAP "\"\nextern \"C\" { __device__ void *" NAME_VARIABLE
                    "%zu = (void *)(%s); }\n",
                    i, build->request->expressions[i]);
    Status status = write_text(build, SOURCE, &source);
    text_free(&source);
    return status == STATUS_OK ? write_text(build, "compiler", &build->command.compiler) : status;
}

/* Reads `.global .u64 __cudalab_name_0 = generic(symbol);`, and takes the initialiser away: a module that
 * holds a kernel's address is not the one that the user would have built. */
static Status lower(size_t index, Text *ptx, Text *lowered) {
    char variable[64];
    size_t length = (size_t)snprintf(variable, sizeof variable, " " NAME_VARIABLE "%zu =", index);
    char *found = ptx->bytes ? strstr(ptx->bytes, variable) : NULL;
    if (!found)
        return fail(STATUS_FAILED, "nvcc's output does not name the kernel");
    char *equals = found + length - 1, *symbol = equals + 1 + strspn(equals + 1, " ");
    symbol += strncmp(symbol, "generic(", 8) == 0 ? 8 : 0;
    text_format(lowered, "%.*s\n", (int)strcspn(symbol, ");"), symbol);
    memset(equals, ' ', strcspn(equals, ";"));
    return text_status(lowered);
}

static Status build_module(Build *build) {
    Text *parts = build->result->parts;
    TRY(write_source(build));
    TRY(step(build, (const char *[]){"-ptx", "-Xcompiler", "@compiler", SOURCE, "-o", PTX, NULL}));
    TRY(fetch(build, PTX, PART_PTX));
    for (size_t i = 0; build->succeeded && build->request->expressions[i]; i++)
        TRY(lower(i, &parts[PART_PTX], &parts[PART_LOWERED]));
    if (strncmp(build->request->arch, "sm_", 3) != 0)
        return STATUS_OK;
    TRY(write_text(build, PTX, &parts[PART_PTX]));
    const char *link = build->command.relocatable ? "-dlink" : NULL;
    TRY(step(build, (const char *[]){"-cubin", "-Xptxas", "-v", PTX, "-o", CUBIN, link, NULL}));
    return fetch(build, CUBIN, PART_CUBIN);
}

static Status build_library(Build *build) {
    Text linker = {0};
    text_format(&linker, "%s%s\n%s", LINKER_OPTIONS, build->command.relocatable ? "" : OBJECT,
                text_string(&build->command.linker));
    Status status = write_text(build, "linker", &linker);
    text_free(&linker);
    TRY(status);
    TRY(scratch_write(&build->folder, "empty.a", EMPTY_ARCHIVE, strlen(EMPTY_ARCHIVE)));
    TRY(scratch_write(&build->folder, "exports", EXPORTS, strlen(EXPORTS)));
    TRY(write_source(build));
    TRY(step(build, (const char *[]){"-c", "--keep", "-Xcompiler",
                                     "-fPIC,-ffunction-sections,-fdata-sections,@compiler", SOURCE, "-o",
                                     OBJECT, NULL}));
    bool links = build->command.relocatable;
    TRY(step(build, (const char *[]){"-shared", "-Xcompiler", "@linker", "-o", "library",
                                     links ? OBJECT : "empty.a", links ? NULL : "--no-device-link", NULL}));
    TRY(fetch(build, OBJECT, PART_OBJECT));
    TRY(fetch(build, "library", PART_LIBRARY));
    char cubin[64];
    snprintf(cubin, sizeof cubin, "cudalab_unit.%s.cubin", build->request->arch);
    status = fetch(build, cubin, PART_CUBIN);
    if (status == STATUS_FAILED)
        status = fetch(build, CUBIN, PART_CUBIN);
    return status == STATUS_FAILED ? STATUS_OK
                                   : status; /* it gives only line information, and may be missed */
}

static Status build_object(Build *build) {
    TRY(write_source(build));
    TRY(step(build, (const char *[]){"-c", "-Xcompiler", "@compiler", SOURCE, "-o", OBJECT, NULL}));
    return fetch(build, OBJECT, PART_OBJECT);
}

static Status write_object(const Build *build, const char *name, const char *digits, size_t length) {
    Text object = {0};
    char *bytes = text_extend(&object, length / 2);
    for (size_t i = 0; bytes && i < length / 2; i++)
        bytes[i] = (char)strtol((char[]){digits[2 * i], digits[2 * i + 1], '\0'}, NULL, 16);
    Status status = write_text(build, name, &object);
    text_free(&object);
    return status;
}

/* The objects go ahead of their libraries in the response file. Relocatable device code is linked in a step
 * of its own, which nvcc would leave out where it links no runtime. */
static Status link_program(Build *build) {
    Text objects = {0}, linker = {0};
    Status status = STATUS_OK;
    for (const char *line = build->request->source; *line && status == STATUS_OK;) {
        size_t length = strcspn(line, "\n");
        char name[32];
        snprintf(name, sizeof name, "unit%zu.o", objects.length);
        text_format(&objects, "%s\n", name);
        status = write_object(build, name, line, length);
        line += length + (line[length] == '\n');
    }
    bool links = build->command.relocatable;
    text_format(&linker, "%s%s%s", text_string(&objects), links ? "device.o\n" : "",
                text_string(&build->command.linker));
    if (status == STATUS_OK)
        status = write_text(build, "objects", &objects);
    if (status == STATUS_OK)
        status = write_text(build, "linker", &linker);
    text_free(&objects);
    text_free(&linker);
    TRY(status);
    TRY(scratch_write(&build->folder, "empty.a", EMPTY_ARCHIVE, strlen(EMPTY_ARCHIVE)));
    if (links)
        TRY(step(build, (const char *[]){"-dlink", "--options-file=objects", "-o", "device.o", NULL}));
    TRY(step(build, (const char *[]){"-Xcompiler", "@linker", "-o", "program", "empty.a", "--no-device-link",
                                     NULL}));
    return fetch(build, "program", PART_LIBRARY);
}

static Status assemble(Build *build) {
    const char *ptx = build->request->source;
    text_append(&build->result->parts[PART_PTX], ptx, strlen(ptx));
    TRY(write_text(build, PTX, &build->result->parts[PART_PTX]));
    TRY(step(build, (const char *[]){"-v", PTX, "-o", CUBIN, NULL}));
    return fetch(build, CUBIN, PART_CUBIN);
}

static Status run_build(Build *build) {
    Compiler compiler = build->request->compiler;
    const char *tool = compiler == COMPILER_PTXAS ? "ptxas" : "nvcc";
    text_format(&build->result->parts[PART_COMPILER], "%s", tool);
    TRY(find_tool(tool, build->program));
    TRY(command_add_options(&build->command, build->request));
    TRY(scratch_open(&build->folder));
    return compiler == COMPILER_PTXAS    ? assemble(build)
           : compiler == COMPILER_HOST   ? build_library(build)
           : compiler == COMPILER_OBJECT ? build_object(build)
           : compiler == COMPILER_LINKER ? link_program(build)
                                         : build_module(build);
}

static void list_inputs(const Build *build) {
    Text rule = {0};
    if (scratch_read(&build->folder, RULE, &rule) == STATUS_OK)
        inputs_from_rule(text_string(&rule), build->request->path, &build->result->inputs);
    text_free(&rule);
}

Status nvcc_compile(const CompileRequest *request, Interrupt interrupt, CompileResult *result) {
    Build build = {.request = request, .result = result, .interrupt = interrupt, .succeeded = true};
    Status status = run_build(&build);
    result->compiled = status == STATUS_OK && build.succeeded;
    if (result->compiled && result->lists_inputs)
        list_inputs(&build);
    scratch_close(&build.folder);
    command_free(&build.command);
    return status;
}
