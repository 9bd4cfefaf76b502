/* How C code fails: it returns a Status, and leaves the reason in a message that belongs to the thread. */
#ifndef CUDALAB_BASE_STATUS_H
#define CUDALAB_BASE_STATUS_H

typedef enum {
    STATUS_OK,
    STATUS_FAILED,
    STATUS_NO_MEMORY,
    STATUS_FORBIDDEN, /* the machine or the environment rules this out; other features still work */
    STATUS_FAULT,     /* a kernel did something illegal */
    STATUS_TIMEOUT,   /* a kernel does not end */
    STATUS_INTERRUPTED,
} Status;

enum { FAILURE_MESSAGE_BYTES = 2048 };

/* An argument may be failure_message() itself, to add context to it. */
void set_failure_message(const char *format, ...) __attribute__((format(printf, 1, 2)));
const char *failure_message(void);

/* `return fail(STATUS_FAILED, "cannot open %s", path);` A macro, so that analysers see which status it is. */
#define fail(status, ...) (set_failure_message(__VA_ARGS__), (status))
#define fail_no_memory() fail(STATUS_NO_MEMORY, "out of host memory")

/* Returns from the enclosing function where `call` fails. */
#define TRY(call)                                                                                            \
    do {                                                                                                     \
        Status tried_ = (call);                                                                              \
        if (tried_ != STATUS_OK)                                                                             \
            return tried_;                                                                                   \
    } while (0)

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

#endif
