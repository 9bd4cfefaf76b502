/* The module's own objects are linked a second time with this shim, which the linker's --wrap puts between
 * them and the allocator, and between them and every library that they load. It makes one call fail. */
#ifndef CUDALAB_SPEC_SHIM_H
#define CUDALAB_SPEC_SHIM_H

#include <lua.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum { FAMILY_NONE, FAMILY_CALLS, FAMILY_MEMORY, FAMILY_LUA } Family;

enum { MOST_FUNCTIONS = 256, MOST_PLACES = 1 << 16, MOST_SITES = 1 << 12 };

typedef struct {
    Family family;
    size_t nth;   /* from 1; with 0, the first call from a place that has not had its turn */
    bool lasting; /* every later call of the family fails too */
    lua_State *state;
} Plan;

typedef struct {
    const char *function; /* the first that failed, or NULL */
    uintptr_t site;       /* the offset in the module of its call */
    char line[128];       /* the Lua code that was running */
    bool lost_context;    /* cuCtxPushCurrent is among those that failed */
} Outcome;

/* Forked processes share it. */
typedef struct {
    struct {
        char name[64];
        _Atomic size_t failures, successes;
    } functions[MOST_FUNCTIONS]; /* all that the module has imported */
    size_t function_count;
    uint64_t places[MOST_PLACES];
    struct {
        Family family;
        uintptr_t offset;
    } sites[MOST_SITES]; /* the calls that have failed */
    size_t site_count;
} Tally;

/* plan.c */
Tally *tally(void);
void arm(Plan);
Outcome disarm(void);
/* `caller` is the return address into the module, or NULL for Lua's allocator. `detail` tells apart the calls
 * of one place. */
bool must_fail(Family, const char *function, const void *caller, uint64_t detail);
#define CALLER __builtin_return_address(0)

/* memory.c */
/* What the module has allocated or mapped, and not given back. */
size_t blocks_held(void);
size_t bytes_held(void);
/* Returns once every thread that the module started has ended. */
void await_threads(void);

#endif
