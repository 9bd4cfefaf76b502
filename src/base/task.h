/* A function that runs beside its caller: on a thread of its own, or else when its outcome is asked for. */
#ifndef CUDALAB_BASE_TASK_H
#define CUDALAB_BASE_TASK_H

#include <pthread.h>
#include <stdbool.h>

#include "base/status.h"

/* Zeroed, it has nothing to do. It must stay where it is until it is finished or abandoned. */
typedef struct {
    Status (*function)(void *context);
    void *context;
    pthread_t thread;
    bool threaded;
    Status status;
    char message[FAILURE_MESSAGE_BYTES];
} Task;

void task_start(Task *, Status (*function)(void *), void *context);
/* Waits for it, and passes on its failure. */
Status task_finish(Task *);
/* Waits for it if it is running, and leaves the caller's failure message as it is. */
void task_abandon(Task *);

#endif
