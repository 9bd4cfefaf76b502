#include "cli/terminal.h"

#include <dlfcn.h>
#include <lauxlib.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct {
    char *(*readline)(const char *prompt);
    void (*add_history)(const char *line);
} Editor;

/* NULL where none is installed. */
static const Editor *load_editor(void) {
    static const char *const libraries[] = {"libreadline.so.8", "libreadline.so.7", "libedit.so.2",
                                            "libedit.so.0", NULL};
    static Editor editor;
    static bool searched;
    for (const char *const *name = libraries; !searched && *name; name++) {
        void *library = dlopen(*name, RTLD_NOW | RTLD_LOCAL);
        if (!library)
            continue;
        *(void **)&editor.readline = dlsym(library, "readline");
        *(void **)&editor.add_history = dlsym(library, "add_history");
        if (editor.readline && editor.add_history)
            break;
    }
    searched = true;
    return editor.readline && editor.add_history ? &editor : NULL;
}

static int read_edited_line(lua_State *L, const Editor *editor, const char *prompt) {
    char *line = editor->readline(prompt);
    if (line && *line)
        editor->add_history(line);
    lua_pushstring(L, line);
    free(line);
    return 1;
}

static int read_plain_line(lua_State *L) {
    luaL_Buffer line;
    luaL_buffinit(L, &line);
    int byte;
    while ((byte = getchar()) != EOF && byte != '\n')
        luaL_addchar(&line, (char)byte);
    if (byte == EOF && luaL_bufflen(&line) == 0)
        lua_pushnil(L);
    else
        luaL_pushresult(&line);
    return 1;
}

int is_terminal(lua_State *L) {
    lua_pushboolean(L, isatty(STDIN_FILENO));
    return 1;
}

int read_line(lua_State *L) {
    const char *prompt = luaL_checkstring(L, 1);
    if (isatty(STDIN_FILENO)) {
        const Editor *editor = load_editor();
        if (editor)
            return read_edited_line(L, editor, prompt);
        fputs(prompt, stdout);
    }
    fflush(stdout);
    return read_plain_line(L);
}
