#include "route/routing.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

enum { HUGE_PAGE = 2 << 20 };

/* The kernel aligns a mapping to huge pages only if its length is a multiple of one. */
static size_t mapped_size(size_t bytes)
{
    return bytes < HUGE_PAGE ? bytes + 1 : (bytes + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE;
}

void *matrix_new(size_t bytes)
{
    size_t size = mapped_size(bytes);
    void *matrix = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (matrix == MAP_FAILED)
        g_error("cannot allocate %zu bytes: %s", size, g_strerror(errno));
    madvise(matrix, size, MADV_HUGEPAGE);
    return matrix;
}

void matrix_free(void *matrix, size_t bytes)
{
    munmap(matrix, mapped_size(bytes));
}

Routing *routing_new(uint32_t n_switches, Lid top)
{
    uint32_t n_lids = (top / LFT_BLOCK_SIZE + 1U) * LFT_BLOCK_SIZE;
    Routing *routing = g_new(Routing, 1);
    *routing = (Routing){.n_switches = n_switches,
                         .n_lids = n_lids,
                         .entries = matrix_new((size_t)n_switches * n_lids),
                         .exits = g_new(Exit, n_lids),
                         .tree_port = g_new0(uint8_t, n_switches + 1)};
    for (uint32_t lid = 0; lid < n_lids; lid++)
        routing->exits[lid] = (Exit){NO_SWITCH, LFT_DROP};
    return routing;
}

void routing_free(Routing *routing)
{
    matrix_free(routing->entries, (size_t)routing->n_switches * routing->n_lids);
    g_free(routing->exits);
    g_free(routing->loads);
    g_free(routing->tree_port);
    g_free(routing);
}

void routing_gather(const Routing *routing, size_t block, Block *out)
{
    for (size_t s = 0; s < routing->n_switches; s++)
        memcpy(out[s], routing_row(routing, s) + block * LFT_BLOCK_SIZE, sizeof(Block));
}
