#include "base/heap.h"

#include <malloc.h>

enum { PAGE = 4096, WORTH_A_THREAD = 2 << 20 };

void heap_retain(void)
{
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, -1);
}

/* In pieces, so that the gaps between live blocks count towards it. */
static void touch(void *data)
{
    enum { PIECE = 1 << 20 };
    const HeapWarmer *warmer = data;
    g_autoptr(GPtrArray) pieces = g_ptr_array_new_full((guint)(warmer->bytes / PIECE + 1), g_free);
    for (size_t done = 0; done < warmer->bytes; done += PIECE) {
        volatile char *piece = g_malloc(PIECE);
        for (size_t at = 0; at < PIECE; at += PAGE)
            piece[at] = 0;
        g_ptr_array_add(pieces, (char *)piece);
    }
}

static void on_touched(void *data)
{
    ((HeapWarmer *)data)->job = NULL;
}

void heap_warm(HeapWarmer *warmer, size_t bytes)
{
    if (warmer->job || bytes < WORTH_A_THREAD)
        return;
    warmer->bytes = bytes;
    warmer->job = background_start(warmer->clock, touch, on_touched, warmer);
}

void heap_warmer_stop(HeapWarmer *warmer)
{
    g_clear_pointer(&warmer->job, background_abandon);
}
