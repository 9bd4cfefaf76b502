/* 128-bit FNV-1a: enough to tell files apart, and no defence against a forger. */
#ifndef CUDALAB_BASE_HASH_H
#define CUDALAB_BASE_HASH_H

#include <stdint.h>
#include <stdio.h>

typedef struct {
    char hex[33];
} Digest;

static inline Digest digest_of(const void *bytes, size_t length) {
    const __uint128_t prime = (__uint128_t)1 << 88 | 0x13B;
    __uint128_t hash = (__uint128_t)0x6C62272E07BB0142 << 64 | 0x62B821756295C58D;
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * prime;
    Digest digest;
    snprintf(digest.hex, sizeof digest.hex, "%016lx%016lx", (uint64_t)(hash >> 64), (uint64_t)hash);
    return digest;
}

#endif
