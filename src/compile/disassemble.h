#ifndef CUDALAB_COMPILE_DISASSEMBLE_H
#define CUDALAB_COMPILE_DISASSEMBLE_H

#include "base/interrupt.h"
#include "base/text.h"

/* Appends nvdisasm's listing, with source lines, inlining and encodings. STATUS_FORBIDDEN where there is no
 * nvdisasm. */
Status disassemble(const void *cubin, size_t bytes, Interrupt, Text *listing);

#endif
