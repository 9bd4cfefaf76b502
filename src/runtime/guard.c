/* The pages get a protection key, which a thread turns on and off without a system call. Where the processor
 * has none to spare, each range is protected by itself, and then opens for all threads. */
#include "runtime/guard.h"

#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "runtime/state.h"

/* Each range splits a mapping, of which a process may have 65,530; without a key, it costs every operation.
 */
enum { MOST_RANGES = 4096, MOST_WITHOUT_KEY = 128, ALL_RIGHTS = PROT_READ | PROT_WRITE };
enum { HEADER_BYTES = 16 }; /* what free reads ahead of a block */

typedef struct {
    uint64_t address, bytes;
} Range;

static Range ranges[MOST_RANGES];
static size_t count, page;
static int key = -1;

/* The pages at its ends hold nothing else but its guard zones. */
static Range pages_of(Range range) {
    uint64_t start = range.address / page * page;
    return (Range){start, (range.address + range.bytes - start + page - 1) / page * page};
}

static void protect(Range range, bool is_closed) {
    Range pages = pages_of(range);
    if (key < 0)
        mprotect(host_pointer(pages.address), pages.bytes, is_closed ? PROT_NONE : ALL_RIGHTS);
    else
        pkey_mprotect(host_pointer(pages.address), pages.bytes, ALL_RIGHTS, is_closed ? key : 0);
}

static const char *access_in(const ucontext_t *context) {
#ifdef __x86_64__
    return context->uc_mcontext.gregs[REG_ERR] & 2 ? "writes" : "reads";
#else
    (void)context;
    return "uses";
#endif
}

/* It runs once, and the access then fails again. */
static void on_violation(int number, siginfo_t *facts, void *context) {
    for (size_t i = 0; facts->si_code > 0 && i < count; i++) {
        Range pages = pages_of(ranges[i]);
        if ((uintptr_t)facts->si_addr - pages.address >= pages.bytes)
            continue;
        long long offset = (long long)((uintptr_t)facts->si_addr - ranges[i].address);
        bool is_header = offset < 0 && offset >= -HEADER_BYTES;
        set_failure_message("host code %s device memory, at byte %lld of an allocation of %llu bytes. %s",
                            access_in(context), offset, (unsigned long long)ranges[i].bytes,
                            is_header ? "If this is free or delete, call cudaFree instead"
                                      : "Copy it with cudaMemcpy, or allocate it with cudaMallocManaged");
        condemn(cudaErrorIllegalAddress);
    }
    if (facts->si_code <= 0) /* it was sent, and would not come again */
        raise(number);
}

/* A handler of the program's own stays. */
static void begin(void) {
    page = (size_t)sysconf(_SC_PAGESIZE);
    key = pkey_alloc(0, PKEY_DISABLE_ACCESS);
    struct sigaction present,
        own = {.sa_sigaction = on_violation, .sa_flags = (int)(SA_SIGINFO | SA_RESETHAND)};
    if (sigaction(SIGSEGV, NULL, &present) == 0 && present.sa_handler == SIG_DFL)
        sigaction(SIGSEGV, &own, NULL);
}

void guard_add(uint64_t address, size_t bytes) {
    if (!page)
        begin();
    if (page > LEAST_GUARD_BYTES || count == (key < 0 ? MOST_WITHOUT_KEY : MOST_RANGES))
        return;
    ranges[count] = (Range){address, bytes};
    protect(ranges[count++], true);
}

void guard_remove(uint64_t address) {
    for (size_t i = count; i-- > 0;) {
        if (ranges[i].address == address) {
            protect(ranges[i], false);
            ranges[i] = ranges[--count];
            return;
        }
    }
}

static void set_closed(bool is_closed) {
    if (key >= 0)
        pkey_set(key, is_closed ? PKEY_DISABLE_ACCESS : 0);
    for (size_t i = 0; key < 0 && i < count; i++)
        protect(ranges[i], is_closed);
}

void guard_open(void) {
    set_closed(false);
}

void guard_close(void) {
    set_closed(true);
}
