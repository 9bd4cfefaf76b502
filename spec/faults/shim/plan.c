/* Chooses the call that fails. */
#include <dlfcn.h>
#include <execinfo.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "shim.h"

/* A place is a call with this many of its callers in the module; for Lua's allocator, a line of Lua. */
enum { CALLERS = 2, SHIM_FRAMES = 5 };

void *__real_mmap(void *address, size_t bytes, int protection, int flags, int file, off_t offset);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Plan plan;
static Outcome outcome;
static size_t calls;
static pthread_t lua_thread;
static Tally *shared;
static uintptr_t module_start;

__attribute__((constructor)) static void start(void) {
    Dl_info own;
    dladdr((void *)start, &own);
    module_start = (uintptr_t)own.dli_fbase;
    shared = __real_mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        abort();
}

Tally *tally(void) {
    return shared;
}

void arm(Plan next) {
    pthread_mutex_lock(&lock);
    plan = next;
    outcome = (Outcome){0};
    calls = 0;
    lua_thread = pthread_self();
    pthread_mutex_unlock(&lock);
}

Outcome disarm(void) {
    pthread_mutex_lock(&lock);
    plan.family = FAMILY_NONE;
    Outcome last = outcome;
    pthread_mutex_unlock(&lock);
    return last;
}

static uint64_t mix(uint64_t hash, uint64_t value) {
    hash = (hash ^ value) * 0x9E3779B97F4A7C15;
    return hash ^ hash >> 29;
}

/* The innermost frame of Lua code, where this thread is the one that runs it. */
static bool find_line(lua_Debug *frame) {
    for (int level = 0; pthread_equal(pthread_self(), lua_thread) && lua_getstack(plan.state, level, frame);
         level++) {
        lua_getinfo(plan.state, "Sl", frame);
        if (frame->currentline > 0)
            return true;
    }
    return false;
}

static uint64_t place_of(const void *caller, uint64_t detail) {
    uint64_t place = mix(mix(plan.family, plan.lasting), detail);
    void *frames[SHIM_FRAMES + CALLERS + 1];
    int count = caller ? backtrace(frames, SHIM_FRAMES + CALLERS + 1) : 0, first = 0;
    while (first < count && frames[first] != caller)
        first++;
    extern const char __etext[];
    for (int i = first; i < count && i <= first + (plan.lasting ? 0 : CALLERS); i++) {
        if ((uintptr_t)frames[i] > module_start && (const char *)frames[i] < __etext)
            place = mix(place, (uintptr_t)frames[i]);
    }
    lua_Debug frame;
    if (!caller && find_line(&frame)) {
        for (const char *letter = frame.short_src; *letter; letter++)
            place = mix(place, (uint64_t)*letter);
        place = mix(place, (uint64_t)frame.currentline);
    }
    return place | 1;
}

static bool takes_its_turn(uint64_t place) {
    size_t slot = place / 2 % MOST_PLACES;
    while (shared->places[slot] && shared->places[slot] != place)
        slot = (slot + 1) % MOST_PLACES;
    bool is_new = !shared->places[slot];
    shared->places[slot] = place;
    return is_new;
}

static void note_site(Family family, uintptr_t offset) {
    size_t i = 0;
    while (i < shared->site_count && shared->sites[i].offset != offset)
        i++;
    if (i == shared->site_count && i < MOST_SITES) {
        shared->sites[i].family = family;
        shared->sites[i].offset = offset;
        shared->site_count++;
    }
}

bool must_fail(Family family, const char *function, const void *caller, uint64_t detail) {
    pthread_mutex_lock(&lock);
    bool fails = false;
    if (family == plan.family && outcome.function)
        fails = plan.lasting;
    else if (family == plan.family)
        fails = plan.nth ? ++calls == plan.nth : takes_its_turn(place_of(caller, detail));
    uintptr_t site = caller ? (uintptr_t)caller - 1 - module_start : 0;
    lua_Debug frame;
    if (fails && !outcome.function) {
        outcome = (Outcome){function, site, "", false};
        if (find_line(&frame))
            snprintf(outcome.line, sizeof outcome.line, "%s:%d", frame.short_src, frame.currentline);
    }
    if (fails && caller)
        note_site(family, site);
    outcome.lost_context |= fails && strcmp(function, "cuCtxPushCurrent") == 0;
    pthread_mutex_unlock(&lock);
    return fails;
}
