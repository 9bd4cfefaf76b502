/* A Lua module that runs a shell command on a terminal of its own, for spec/support/terminal.lua. */
#include <errno.h>
#include <fcntl.h>
#include <lauxlib.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

static _Noreturn void become(const char *terminal, const char *command) {
    setsid();
    signal(SIGINT, SIG_DFL);
    int file = open(terminal, O_RDWR);
    for (int stream = 0; stream < 3; stream++)
        dup2(file, stream);
    execl("/bin/sh", "sh", "-c", command, (char *)NULL);
    _exit(127);
}

/* pty.spawn(command) -> descriptor, pid */
static int pty_spawn(lua_State *L) {
    const char *command = luaL_checkstring(L, 1);
    struct winsize size = {.ws_row = 24, .ws_col = 120};
    int master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (master < 0 || grantpt(master) != 0 || unlockpt(master) != 0 || ioctl(master, TIOCSWINSZ, &size) != 0)
        return luaL_error(L, "no terminal: %s", strerror(errno));
    const char *terminal = ptsname(master);
    pid_t child = terminal ? fork() : -1;
    if (child < 0)
        return luaL_error(L, "no process: %s", strerror(errno));
    if (child == 0)
        become(terminal, command);
    lua_pushinteger(L, master);
    lua_pushinteger(L, child);
    return 2;
}

/* pty.write(descriptor, keys) */
static int pty_write(lua_State *L) {
    size_t length;
    const char *keys = luaL_checklstring(L, 2, &length);
    if (write((int)luaL_checkinteger(L, 1), keys, length) != (ssize_t)length)
        return luaL_error(L, "cannot type: %s", strerror(errno));
    return 0;
}

/* pty.read(descriptor, seconds) -> output, or nothing at its end or after that long */
static int pty_read(lua_State *L) {
    struct pollfd wanted = {.fd = (int)luaL_checkinteger(L, 1), .events = POLLIN};
    char bytes[4096];
    if (poll(&wanted, 1, 1000 * (int)luaL_checkinteger(L, 2)) <= 0)
        return 0;
    ssize_t length = read(wanted.fd, bytes, sizeof bytes);
    if (length <= 0)
        return 0;
    lua_pushlstring(L, bytes, (size_t)length);
    return 1;
}

/* pty.close(descriptor, pid) -> status, which is 128 + N after signal N. Closing hangs up on the child. */
static int pty_close(lua_State *L) {
    int status = 0;
    close((int)luaL_checkinteger(L, 1));
    waitpid((pid_t)luaL_checkinteger(L, 2), &status, 0);
    lua_pushinteger(L, WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
    return 1;
}

int luaopen_pty(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"spawn", pty_spawn}, {"write", pty_write}, {"read", pty_read}, {"close", pty_close}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
