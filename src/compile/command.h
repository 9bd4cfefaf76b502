/* nvcc's command line. nvcc hands its arguments to a shell, so it is given plain words alone. Paths and
 * macros reach the host compiler and the linker in response files, which those programs read themselves. */
#ifndef CUDALAB_COMPILE_COMMAND_H
#define CUDALAB_COMPILE_COMMAND_H

#include "base/list.h"
#include "compile/compile.h"

typedef struct {
    LIST(const char *) words; /* they point into the request */
    Text compiler, linker;    /* the content of each response file */
    Text preamble;            /* lines to go ahead of the source */
    bool relocatable;         /* the device code needs a link */
} Command;

/* Sorts the request's options into the command. */
Status command_add_options(Command *, const CompileRequest *);
/* Appends the request's source, in a form that finds the headers beside it from any other folder. */
void command_add_source(Command *, const CompileRequest *, Text *source);
void command_free(Command *);

/* The value of "-Ivalue", "-I value", "--include-path=value" and their like, or NULL for another option. It
 * is option[1] where that is a word of its own. */
const char *option_value(const char *const *option, const char *short_name, const char *long_name);

#endif
