/* The folders and the programs that must not outlive the process. Where it is cudalab's own, they go when it
 * exits, and when a signal would end it. */
#ifndef CUDALAB_COMPILE_LEFTOVERS_H
#define CUDALAB_COMPILE_LEFTOVERS_H

#include <signal.h>

/* Either a folder, or a process group with the pipe that all its programs write to. */
typedef struct Leftover {
    struct Leftover *next;
    const char *folder;
    pid_t group;
    int output;
} Leftover;

/* The process does not end between these two, so a file is written whole, and what is made is also listed.
 * Once it is ending, the first does not return. They do not nest. */
void leftovers_hold(sigset_t *outer);
void leftovers_release(const sigset_t *outer);

/* Between those. It must stay at its address while it is listed. */
void leftovers_add(Leftover *);
/* Not between those. */
void leftovers_drop(Leftover *);

/* Deletes the folder with all that it holds, and follows no link. */
void remove_tree(const char *path);

#endif
