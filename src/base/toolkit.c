#include "base/toolkit.h"

#include <dlfcn.h>
#include <glob.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"

#ifdef __aarch64__
#define TARGET "targets/sbsa-linux"
#else
#define TARGET "targets/x86_64-linux"
#endif

static const char *const library_folders[] = {
    "lib64", (TARGET "/lib"), "lib", "extras/CUPTI/lib64", "lib/x86_64-linux-gnu", "lib/aarch64-linux-gnu",
};
static const char *const include_folders[] = {(TARGET "/include"), "include"};

static char *root;
static const char *includes[3];

static void append_literal_pattern(Text *pattern, const char *text) {
    for (; *text; text++)
        text_format(pattern, "%s%c", strchr("*?[\\", *text) ? "\\" : "", *text);
}

/* The shortest name of the newest version: libnvrtc.so.13, not libnvrtc.so.13.0.88. */
static bool find_library(const char *toolkit, const char *name, Text *path) {
    bool found = false;
    for (size_t i = 0; i < LENGTH(library_folders) && !found; i++) {
        Text pattern = {0};
        append_literal_pattern(&pattern, toolkit);
        text_format(&pattern, "/%s/%s.so.[1-9][0-9]", library_folders[i], name);
        glob_t matches = {0};
        found = glob(text_string(&pattern), 0, NULL, &matches) == 0;
        if (found)
            text_format(path, "%s", matches.gl_pathv[matches.gl_pathc - 1]);
        globfree(&matches);
        text_free(&pattern);
    }
    return found;
}

static void consider(const char *toolkit) {
    Text path = {0};
    if (!root && toolkit && *toolkit && find_library(toolkit, "libnvrtc", &path))
        root = realpath(toolkit, NULL);
    text_free(&path);
}

/* Installing copies a toolkit that lay in the checkout to a folder beside the module. */
static void consider_installed_copy(void) {
    Dl_info module;
    char *real = dladdr(&root, &module) ? realpath(module.dli_fname, NULL) : NULL;
    Text copy = {0};
    if (real)
        text_format(&copy, "%.*s/toolkit", (int)folder_length(real), real);
    consider(text_string(&copy));
    text_free(&copy);
    free(real);
}

static void consider_nvcc_on_path(void) {
    for (const char *rest = getenv("PATH"); rest && *rest && !root;) {
        size_t length = strcspn(rest, ":");
        Text nvcc = {0};
        text_format(&nvcc, "%.*s/nvcc", (int)length, rest);
        char *real = realpath(text_string(&nvcc), NULL);
        if (real) {
            real[folder_length(real)] = '\0';
            real[folder_length(real)] = '\0';
            consider(real);
        }
        free(real);
        text_free(&nvcc);
        rest += length + (rest[length] == ':');
    }
}

/* From CUDA 13, CUB and libcu++ are one folder further down. */
static void find_includes(void) {
    for (size_t i = 0; i < LENGTH(include_folders) && !includes[0]; i++) {
        Text folder = {0}, header = {0}, cccl = {0};
        text_format(&folder, "%s/%s", root, include_folders[i]);
        text_format(&header, "%s/cuda_fp16.h", text_string(&folder));
        text_format(&cccl, "%s/cccl", text_string(&folder));
        if (is_file(text_string(&header))) {
            includes[0] = strdup(text_string(&folder));
            includes[1] = is_folder(text_string(&cccl)) ? strdup(text_string(&cccl)) : NULL;
        }
        text_free(&folder);
        text_free(&header);
        text_free(&cccl);
    }
}

static void find_toolkit(void) {
    consider(getenv("CUDA_HOME"));
    consider_installed_copy();
    consider(CUDALAB_BUILD_TOOLKIT);
    consider_nvcc_on_path();
    consider("/usr/local/cuda");
    consider("/opt/cuda");
    consider(getenv("CONDA_PREFIX"));
    consider("/usr");
    if (root)
        find_includes();
}

const char *toolkit_root(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_toolkit);
    return root;
}

Status toolkit_library(const char *name, Text *path) {
    if (!toolkit_root())
        return fail(STATUS_FORBIDDEN, "cannot find a CUDA toolkit with NVRTC; set CUDA_HOME to its folder");
    if (!find_library(root, name, path))
        return fail(STATUS_FORBIDDEN, "the CUDA toolkit in %s has no %s; install it, or set CUDA_HOME", root,
                    name);
    return text_status(path);
}

const char *const *toolkit_includes(void) {
    toolkit_root();
    return includes;
}
