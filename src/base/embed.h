#ifndef CUDALAB_BASE_EMBED_H
#define CUDALAB_BASE_EMBED_H

/* Defines the string `name` from files of the checkout: EMBED(text, FILE_BYTES("a") FILE_BYTES("b")).
 * The Makefile must list them as prerequisites, because the compiler does not see them. */
#define FILE_BYTES(path) ".incbin \"" path "\"\n"
#define EMBED(name, files)                                                                                   \
    __asm__(".pushsection .rodata\n" #name ":\n" files ".byte 0\n.popsection");                              \
    extern const char(name)[] __attribute__((visibility("hidden")))

#endif
