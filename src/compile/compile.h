/* Compiles CUDA C++ on a pool of threads, through a disk cache. It needs no device. */
#ifndef CUDALAB_COMPILE_COMPILE_H
#define CUDALAB_COMPILE_COMPILE_H

#include "base/hash.h"
#include "base/interrupt.h"
#include "base/text.h"

typedef enum {
    COMPILER_AUTO, /* NVRTC, and then nvcc where that fails */
    COMPILER_NVRTC,
    COMPILER_NVCC,
    COMPILER_PTXAS,  /* the source is PTX */
    COMPILER_HOST,   /* nvcc, to a shared library with the host code too */
    COMPILER_OBJECT, /* nvcc, to an object file of a program */
    COMPILER_LINKER, /* nvcc, to an executable. The source is its objects in hexadecimal, a line each */
} Compiler;

/* The lists end in NULL. */
typedef struct {
    Compiler compiler;
    const char *source;
    const char *path; /* what the source is called; its folder is searched for headers */
    const char *arch; /* "sm_90", or "compute_90" for PTX alone */
    const char *const *options;
    const char *const *expressions; /* addresses to instantiate and to lower: "&reduce<float>" */
    const char *const *libraries;   /* to link: names such as "cublas", or absolute paths */
} CompileRequest;

typedef enum {
    PART_CUBIN,
    PART_PTX,
    PART_LOG,
    PART_LOWERED,  /* the mangled name of each expression, a line each */
    PART_COMPILER, /* which one it was: "nvrtc", "nvcc" or "ptxas" */
    PART_OBJECT,   /* COMPILER_HOST: with a section for each function */
    PART_LIBRARY,  /* or the executable */
    PART_COUNT
} CompilePart;

typedef struct {
    bool compiled; /* if not, the log says why */
    bool cached;   /* it came from the cache */
    Text parts[PART_COUNT];
    Text headers;      /* the paths of the user's headers that the source can include, each ending in a NUL */
    Text inputs;       /* the same for all files that the compiler has read; empty where it does not say */
    Digest digest;     /* of all that decides the output; empty where that cannot be known beforehand */
    bool lists_inputs; /* set by the cache before a compile, where it needs `inputs` */
} CompileResult;

typedef struct CompileJob CompileJob;

/* Copies the request. */
Status compile_start(const CompileRequest *, CompileJob **);
/* An error in the source is no failure here. The result belongs to the job. An interrupt ends the job. */
Status compile_wait(CompileJob *, Interrupt, const CompileResult **);
/* At any time. A job that has not begun never will, and a program that it runs is killed. */
void compile_release(CompileJob *);

#endif
