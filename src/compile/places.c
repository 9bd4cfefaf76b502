/* PTX spells each byte beyond ASCII as \ooo, and ptxas keeps that spelling. CUPTI then turns each backslash
 * into a slash and each run of slashes into one, so that only the disk can tell where a folder's name ended.
 */
#include "compile/places.h"

#include <string.h>

#include "base/files.h"

/* ptxas cannot read a double quote in a path, so lua/cudalab/compile/unit.lua writes the full-width one. */
#define STAND_IN "\xEF\xBC\x82"
/* Stands ahead of a character where a slash may have been lost. */
#define MAYBE_SLASH '\1'

/* The byte that "\ooo" or "/ooo" spells, or 0. */
static unsigned char escaped_byte(const char *text) {
    if ((*text != '\\' && *text != '/') || strspn(text + 1, "01234567") < 3 || text[1] > '3')
        return 0;
    return (unsigned char)((text[1] - '0') << 6 | (text[2] - '0') << 3 | (text[3] - '0'));
}

/* Reads one escaped UTF-8 character, and gives its length: 0 where the text starts with none. */
static size_t read_character(const char *text, char character[static 4]) {
    unsigned char lead = escaped_byte(text);
    size_t length = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : lead >= 0xC0 ? 2 : 0;
    for (size_t i = 0; i < length; i++) {
        unsigned char byte = escaped_byte(text + 4 * i);
        if (i > 0 && (byte & 0xC0) != 0x80)
            return 0;
        character[i] = (char)byte;
    }
    return length;
}

static void decode(char *path) {
    char *to = path, character[4];
    for (const char *from = path; *from;) {
        size_t length = read_character(from, character);
        if (length == 0) {
            from += from[0] == '\\' && from[1] == '\\';
            *to++ = *from++;
            continue;
        }
        bool is_quote = length == strlen(STAND_IN) && memcmp(character, STAND_IN, length) == 0;
        if (*from == '/')
            *to++ = MAYBE_SLASH;
        to = mempcpy(to, is_quote ? "\"" : character, is_quote ? 1 : length);
        from += 4 * length;
    }
    *to = '\0';
}

/* Completes `path` from `rest`, with a slash only behind the name of a folder. With `exact` it tries each way
 * until one leads to a file; without, it takes every slash that it can. */
static bool complete(Text *path, const char *rest, bool exact) {
    const char *mark = strchrnul(rest, MAYBE_SLASH);
    text_append(path, rest, (size_t)(mark - rest));
    if (!*mark)
        return !exact || is_file(text_string(path));
    size_t length = path->length;
    if (length == 0 || is_folder(text_string(path))) {
        text_append(path, "/", 1);
        if (complete(path, mark + 1, exact))
            return true;
        text_truncate(path, length);
    }
    return complete(path, mark + 1, exact);
}

char *restore_path(char *path) {
    size_t room = strlen(path);
    if (!(strchr(path, '\\') || strstr(path, "/3")) || is_file(path))
        return path;
    decode(path);
    Text found = {0};
    if (!complete(&found, path, true)) {
        text_truncate(&found, 0);
        complete(&found, path, false);
    }
    if (!found.failed && found.length <= room)
        memcpy(path, text_string(&found), found.length + 1);
    text_free(&found);
    return path;
}
