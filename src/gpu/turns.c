#include "gpu/turns.h"

#include <pthread.h>
#include <time.h>

enum { POLL_NANOSECONDS = 1000000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t released = PTHREAD_COND_INITIALIZER;
static struct {
    int reservations;
    const void *device;
    pthread_t thread;
    int callers; /* threads that are in a call */
} turn;
static _Thread_local int depth;

/* With the lock held. */
static bool is_anothers(const void *device) {
    return turn.reservations > 0 && turn.device != device && !pthread_equal(turn.thread, pthread_self());
}

void turn_enter(const void *device) {
    if (depth++ > 0)
        return;
    pthread_mutex_lock(&lock);
    while (is_anothers(device))
        pthread_cond_wait(&released, &lock);
    turn.callers++;
    pthread_mutex_unlock(&lock);
}

void turn_leave(void) {
    if (--depth > 0)
        return;
    pthread_mutex_lock(&lock);
    turn.callers--;
    pthread_mutex_unlock(&lock);
}

/* With the lock held, which it lets go of meanwhile. */
static Status pause_briefly(Interrupt interrupt) {
    pthread_mutex_unlock(&lock);
    nanosleep(&(struct timespec){.tv_nsec = POLL_NANOSECONDS}, NULL);
    Status status = check_interrupt(interrupt);
    pthread_mutex_lock(&lock);
    return status;
}

Status turn_reserve(const void *device, Interrupt interrupt) {
    Status status = STATUS_OK;
    pthread_mutex_lock(&lock);
    turn.callers -= depth > 0; /* or two threads that reserve from inside calls would wait for each other */
    while (status == STATUS_OK && is_anothers(device))
        status = pause_briefly(interrupt);
    bool reserved = status == STATUS_OK;
    if (reserved && turn.reservations++ == 0) {
        turn.device = device;
        turn.thread = pthread_self();
    }
    while (status == STATUS_OK && turn.callers > 0)
        status = pause_briefly(interrupt);
    turn.callers += depth > 0;
    pthread_mutex_unlock(&lock);
    if (reserved && status != STATUS_OK)
        turn_release();
    return status;
}

void turn_release(void) {
    pthread_mutex_lock(&lock);
    if (--turn.reservations == 0)
        pthread_cond_broadcast(&released);
    pthread_mutex_unlock(&lock);
}
