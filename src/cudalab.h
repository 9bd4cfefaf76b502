/* cudalab inside a C or C++ application: open it in a lua_State, lend it a context, memory and streams, and
 * read its results. doc/embedding.md has the rules, and examples/embed a whole program.
 *
 * Unless it says otherwise, a function here raises no Lua error. It returns LUA_OK, or else the status of
 * lua_pcall, with the message pushed in place of any result. */
#ifndef CUDALAB_H
#define CUDALAB_H

#include <stddef.h>
#include <stdint.h>

#define CUDALAB_VERSION "0.1.0"
#define CUDALAB_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

struct lua_State;
struct CUctx_st;    /* a CUcontext points to one */
struct CUstream_st; /* and so do a CUstream and a cudaStream_t */

typedef struct {
    uint64_t address;
    size_t count;
    const char *type;   /* "float", "int", ... */
    const char *memory; /* "device", "pinned" or "pageable" */
} cudalab_array;

/* Pushes the module, which `require "cudalab"` gives from then on. The state needs the standard libraries. */
CUDALAB_API int cudalab_open(struct lua_State *L);

/* Selects the context's GPU, and makes the state work in that context instead of the primary one. It comes
 * before the state first uses that GPU, and the context must outlast the state. */
CUDALAB_API int cudalab_use_context(struct lua_State *L, struct CUctx_st *context);

/* Pushes an array of the selected device over the application's own memory, which cudalab never frees. It
 * first waits for what has been issued in the context. */
CUDALAB_API int cudalab_lend_array(struct lua_State *L, uint64_t address, const char *type, size_t count);

/* Pushes a stream of the selected device that is the application's own, which cudalab never destroys. */
CUDALAB_API int cudalab_lend_stream(struct lua_State *L, struct CUstream_st *stream);

/* Ends the loan of the array or stream at `index`, once the work on it is done. A script that kept it gets an
 * error from then on. */
CUDALAB_API int cudalab_take_back(struct lua_State *L, int index);

/* Waits for the device, and describes the array at `index`. The address lasts as long as the array. */
CUDALAB_API int cudalab_read_array(struct lua_State *L, int index, cudalab_array *array);

/* Pushes what a path such as "best.params.block" or "rows.1.name" leads to, from the value at `index`, and
 * returns its Lua type. Where it leads nowhere, that is nil. */
CUDALAB_API int cudalab_get(struct lua_State *L, int index, const char *path);

/* The number that the path leads to, or else NaN. It pushes nothing. */
CUDALAB_API double cudalab_number(struct lua_State *L, int index, const char *path);

/* The entry point for `require "cudalab.core"`. It may raise. */
CUDALAB_API int luaopen_cudalab_core(struct lua_State *L);

#ifdef __cplusplus
}
#endif

#endif
