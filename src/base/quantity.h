/* Sizes and durations, as people write and read them. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/clock.h"

#define KIB(n) ((uint64_t)(n) << 10)
#define MIB(n) ((uint64_t)(n) << 20)

/* Bytes, or a number and one of K, M, G and T, in either case and with or without "B" or "iB".
 * All are powers of 1024. */
bool size_parse(const char *text, uint64_t *bytes, GError **error);

/* Seconds, a number and one of ms, s, m, h and d, or HOURS:MINUTES:SECONDS. */
bool duration_parse(const char *text, Micros *duration, GError **error);
/* The same, for one from a millisecond to most. */
bool duration_parse_up_to(const char *text, Micros most, Micros *duration, GError **error);

/* As in "1.5 GiB" and "2:05:00". The caller frees the result. */
char *size_format(uint64_t bytes);
char *duration_format(Micros duration);

/* Subtraction that stops at zero. */
static inline uint64_t less(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

static inline double duration_seconds(Micros duration)
{
    return (double)duration / 1e6;
}
