#include "base/task.h"

#include <signal.h>
#include <stdio.h>

static void *run(void *context) {
    Task *task = context;
    task->status = task->function(task->context);
    snprintf(task->message, sizeof task->message, "%s", failure_message());
    return NULL;
}

/* Signals are left to the caller's threads. */
void task_start(Task *task, Status (*function)(void *), void *context) {
    *task = (Task){.function = function, .context = context};
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    task->threaded = pthread_create(&task->thread, NULL, run, task) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void task_abandon(Task *task) {
    if (task->threaded)
        pthread_join(task->thread, NULL);
    task->threaded = false;
    task->function = NULL;
}

Status task_finish(Task *task) {
    if (task->function && !task->threaded)
        run(task);
    task_abandon(task);
    return task->status == STATUS_OK ? STATUS_OK : fail(task->status, "%s", task->message);
}
