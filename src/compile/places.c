/* PTX spells each byte beyond ASCII as \ooo. ptxas keeps that spelling, and takes the last backslash of a
 * name for the end of its folder, so that "\327\247.cu" comes back from a CUBIN as "\327/247.cu". */
#include "compile/places.h"

#include <stdbool.h>
#include <string.h>

#include "base/files.h"

/* ptxas cannot read a double quote in a path, so lua/cudalab/compile/unit.lua writes the full-width one. */
#define STAND_IN "\xEF\xBC\x82"

static bool is_octal_byte(const char *text) {
    return strspn(text, "01234567") >= 3 && *text <= '3';
}

/* Whether the bytes up to `end` stop in the middle of a UTF-8 character. */
static bool lacks_a_byte(const char *start, const char *end) {
    int following = 0;
    while (end > start && (end[-1] & 0xC0) == 0x80)
        end--, following++;
    unsigned char lead = end > start ? (unsigned char)end[-1] : 0;
    return following < (lead >= 0xF0) + (lead >= 0xE0) + (lead >= 0xC0);
}

char *restore_path(char *path) {
    char *to = path;
    for (const char *from = path; *from;) {
        if ((*from == '\\' || (*from == '/' && lacks_a_byte(path, to))) && is_octal_byte(from + 1)) {
            *to++ = (char)((from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0'));
            from += 4;
        } else {
            from += *from == '\\' && (from[1] == '\\' || from[1] == '"');
            *to++ = *from++;
        }
    }
    *to = '\0';
    for (char *at; (at = strstr(path, STAND_IN)) && !is_file(path);) {
        *at = '"';
        memmove(at + 1, at + strlen(STAND_IN), strlen(at + strlen(STAND_IN)) + 1);
    }
    return path;
}
