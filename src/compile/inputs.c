#include "compile/inputs.h"

#include <string.h>

#include "base/files.h"
#include "base/names.h"

static void add_once(Names *seen, const char *path, Text *inputs) {
    if (names_has(seen, path))
        return;
    inputs->failed |= !names_keep(seen, path);
    text_append(inputs, path, strlen(path) + 1);
}

/* After the target's line, each has one path, in which only spaces are escaped. Relative ones are in the
 * scratch folder, or are names from #line. */
void inputs_from_rule(const char *rule, const char *source, Text *inputs) {
    Names seen = {0};
    for (const char *at = strchrnul(rule, '\n'); *at;) {
        char path[PATH_MAX];
        size_t length = 0;
        for (at += 1 + strspn(at + 1, " "); *at && *at != '\n'; at++) {
            bool is_syntax =
                strncmp(at, "\\ ", 2) == 0 || strncmp(at, " \\\n", 3) == 0 || strncmp(at, "\\\n", 2) == 0;
            if (!is_syntax && length < sizeof path - 1)
                path[length++] = *at;
        }
        path[length] = '\0';
        if (*path == '/' && strcmp(path, source) != 0)
            add_once(&seen, path, inputs);
    }
    names_free(&seen);
}

/* The line `L 1 "path" 1` enters a file. Lines of source start with other letters. Headers that NVRTC has
 * within itself have a bare name. */
void inputs_from_listing(const Text *listing, Text *inputs) {
    static const char opening[] = "\nL 1 \"", closing[] = "\" 1";
    const size_t frame = strlen(closing);
    const char *at = text_string(listing), *end = at + listing->length;
    Names seen = {0};
    while ((at = memmem(at, (size_t)(end - at), opening, strlen(opening)))) {
        at += strlen(opening);
        size_t length = strcspn(at, "\n");
        char path[PATH_MAX];
        if (length < frame || memcmp(at + length - frame, closing, frame) != 0)
            continue;
        format_path(path, "%.*s", (int)(length - frame), at);
        if (strchr(path, '/') || is_file(path))
            add_once(&seen, path, inputs);
    }
    names_free(&seen);
}
