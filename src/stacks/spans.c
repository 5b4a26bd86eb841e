#include "stacks/spans.h"

static int compare_starts(const void *a, const void *b)
{
    const Span *x = a, *y = b;
    return (x->start > y->start) - (x->start < y->start);
}

void spans_sort(GArray *spans)
{
    g_array_sort(spans, compare_starts);
}

void *spans_find(GArray *spans, uint64_t address)
{
    size_t size = g_array_get_element_size(spans);
    Span *last_before = NULL;
    for (size_t low = 0, high = spans->len; low < high;) {
        size_t middle = (low + high) / 2;
        Span *span = (Span *)(spans->data + middle * size);
        if (span->start <= address) {
            last_before = span;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return last_before && address < last_before->end ? last_before : NULL;
}
