/* A quick 64-bit hash, for telling whether two samples saw the same thing. Start from 0. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline uint64_t digest_word(uint64_t digest, uint64_t word)
{
    digest = (digest ^ word) * 0x9e3779b97f4a7c15U + 1;
    return digest ^ (digest >> 32);
}

/* Bytes after the last whole word are left out. */
static inline uint64_t digest_bytes(uint64_t digest, const void *bytes, size_t size)
{
    for (size_t at = 0; at + sizeof(uint64_t) <= size; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, (const char *)bytes + at, sizeof word);
        digest = digest_word(digest, word);
    }
    return digest;
}
