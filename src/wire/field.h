/* Big-endian bit fields. Wire order exists only behind these accessors. The folder needs libc
 * alone, so that its tests also run cross-compiled. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A field begins `bit` bits after the top of `byte`, and spans at most 8 bytes. */
typedef unsigned Field;
#define BITS(byte, bit, width) (((byte)*8 + (bit)) * 128 + (width))
#define BYTES(byte, count) BITS(byte, 0, (count)*8)

static inline unsigned field_first_bit(Field field)
{
    return field / 128;
}

static inline unsigned field_end_bit(Field field)
{
    return field / 128 + field % 128;
}

static inline uint64_t field_mask(Field field)
{
    return UINT64_MAX >> (64 - field % 128);
}

static inline uint64_t get64(const uint8_t *bytes, Field field)
{
    uint64_t word = 0;
    for (unsigned i = field_first_bit(field) / 8; i * 8 < field_end_bit(field); i++)
        word = word << 8 | bytes[i];
    return word >> (-field_end_bit(field) % 8) & field_mask(field);
}

static inline uint32_t get32(const uint8_t *bytes, Field field)
{
    return (uint32_t)get64(bytes, field);
}

static inline uint16_t get16(const uint8_t *bytes, Field field)
{
    return (uint16_t)get64(bytes, field);
}

static inline uint8_t get8(const uint8_t *bytes, Field field)
{
    return (uint8_t)get64(bytes, field);
}

/* Bits of value that do not fit are dropped; the field's neighbours never change. */
static inline void put(uint8_t *bytes, Field field, uint64_t value)
{
    unsigned shift = -field_end_bit(field) % 8;
    uint64_t mask = field_mask(field) << shift;
    value = value << shift & mask;
    for (unsigned i = (field_end_bit(field) + 7) / 8; i-- > field_first_bit(field) / 8;) {
        bytes[i] = (uint8_t)((bytes[i] & ~mask) | value);
        mask >>= 8;
        value >>= 8;
    }
}
