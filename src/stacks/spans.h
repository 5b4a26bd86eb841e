/* A table of address ranges that do not overlap, each with something attached. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* The first member of each element of the GArray. */
typedef struct {
    uint64_t start, end;
} Span;

/* Keeps the order of elements that start together. */
void spans_sort(GArray *spans);

/* The element that holds address, or NULL; the last one, if several start together. */
void *spans_find(GArray *spans, uint64_t address);
