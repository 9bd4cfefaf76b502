#include "cli/process.h"

#include <errno.h>
#include <lauxlib.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOTE_VARIABLE "CUDALAB_RESTART"

/* Tells the module, which looks for this name, that the process is cudalab's own: see base/process.h. */
__attribute__((visibility("default"))) const bool cudalab_owns_process = true;

static char **command, folder[PATH_MAX], note[128];

void prepare_restart(char **words) {
    command = words;
    if (!getcwd(folder, sizeof folder))
        *folder = '\0';
    const char *inherited = getenv(NOTE_VARIABLE);
    snprintf(note, sizeof note, "%s", inherited ? inherited : "");
    unsetenv(NOTE_VARIABLE); /* it is not meant for the script's children */
}

int restart(lua_State *L) {
    const char *next_note = luaL_checkstring(L, 1);
    char program[PATH_MAX];
    fflush(NULL);
    if (realpath("/proc/self/exe", program) && (!*folder || chdir(folder) == 0) &&
        setenv(NOTE_VARIABLE, next_note, 1) == 0)
        execv(program, command);
    lua_pushstring(L, strerror(errno));
    unsetenv(NOTE_VARIABLE);
    return 1;
}

const char *restart_note(void) {
    return *note ? note : NULL;
}

int exit_at_once(lua_State *L) {
    int status = (int)luaL_checkinteger(L, 1);
    fflush(NULL);
    quick_exit(status);
}

int crashes(lua_State *L) {
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        lua_pcall(L, lua_gettop(L) - 1, 0, 0);
        _exit(0);
    }
    int ending = 0;
    lua_pushboolean(L, child > 0 && waitpid(child, &ending, 0) == child && WIFSIGNALED(ending));
    return 1;
}
