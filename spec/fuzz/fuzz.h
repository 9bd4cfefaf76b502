/* libFuzzer's interface, which has no header for C. */
#ifndef CUDALAB_SPEC_FUZZ_H
#define CUDALAB_SPEC_FUZZ_H

#include <stddef.h>
#include <stdint.h>

/* libFuzzer looks some of these up by name. */
#pragma GCC visibility push(default)
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);
#pragma GCC visibility pop

#endif
