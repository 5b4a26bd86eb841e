#include "route/routing.h"

#include <string.h>

Routing *routing_new(uint32_t n_switches, Lid top)
{
    uint32_t n_lids = (top / LFT_BLOCK_SIZE + 1U) * LFT_BLOCK_SIZE;
    Routing *routing = g_atomic_rc_box_new(Routing);
    *routing = (Routing){.n_switches = n_switches,
                         .n_lids = n_lids,
                         .tables = g_new0(Table *, n_switches + 1),
                         .exits = g_new(Exit, n_lids),
                         .tree_port = g_new0(uint8_t, n_switches + 1),
                         .engine = ENGINE_TREE,
                         .notes = g_ptr_array_new_with_free_func(g_free),
                         .lanes.n_lanes = 1};
    for (uint32_t lid = 0; lid < n_lids; lid++)
        routing->exits[lid] = (Exit){NO_SWITCH, LFT_DROP};
    return routing;
}

Routing *routing_ref(Routing *routing)
{
    return g_atomic_rc_box_acquire(routing);
}

void routing_drop_tables(Routing *routing)
{
    for (size_t s = 0; s < routing->n_switches; s++)
        g_clear_pointer(&routing->tables[s], table_unref);
    g_clear_pointer(&routing->loads, g_free);
}

static void routing_clear(void *data)
{
    Routing *routing = data;
    routing_drop_tables(routing);
    g_free(routing->tables);
    g_free(routing->exits);
    g_free(routing->turns);
    g_free(routing->tree_port);
    g_free(routing->reason);
    g_ptr_array_unref(routing->notes);
    g_free(routing->lanes.places);
    g_free(routing->lanes.axis);
    g_free(routing->levels);
    g_free(routing->host_order);
}

void routing_unref(Routing *routing)
{
    g_atomic_rc_box_release_full(routing, routing_clear);
}

bool routing_has_same_exits(const Routing *a, const Routing *b)
{
    bool same = a->n_lids == b->n_lids;
    for (size_t lid = 0; same && lid < a->n_lids; lid++)
        same = a->exits[lid].at == b->exits[lid].at && a->exits[lid].port == b->exits[lid].port;
    return same;
}

void routing_gather(const Routing *routing, size_t block, Block *out)
{
    for (size_t s = 0; s < routing->n_switches; s++)
        memcpy(out[s], routing_row(routing, s) + block * LFT_BLOCK_SIZE, sizeof(Block));
}

uint64_t block_difference(const uint8_t *a, const uint8_t *b)
{
    uint64_t lanes = 0;
    if (memcmp(a, b, LFT_BLOCK_SIZE) == 0)
        return 0;
    for (size_t lane = 0; lane < LFT_BLOCK_SIZE; lane++)
        lanes |= (uint64_t)(a[lane] != b[lane]) << lane;
    return lanes;
}

Routing *routing_share_tables(const Routing *routing)
{
    Routing *twin = routing_new(routing->n_switches, (Lid)(routing->n_lids - 1));
    for (size_t s = 0; s < routing->n_switches; s++)
        twin->tables[s] = table_ref(routing->tables[s]);
    return twin;
}

OldTable *routing_as_old(const Routing *routing)
{
    OldTable *tables = g_new0(OldTable, routing->n_switches + 1);
    for (size_t s = 0; s < routing->n_switches; s++)
        tables[s] = table_as_old(routing->tables[s]);
    return tables;
}

bool *routing_changed_lids(const Routing *routing, const OldTable *old)
{
    uint8_t *restrict has_changed = g_new0(uint8_t, routing->n_lids);
    for (size_t s = 0; s < routing->n_switches; s++) {
        const uint8_t *restrict was = old[s].entries, *restrict now = routing_row(routing, s);
        for (size_t first = 0; first < MIN(old[s].length, routing->n_lids); first += LFT_BLOCK_SIZE)
            for (size_t lid = first; lid < first + LFT_BLOCK_SIZE; lid++)
                has_changed[lid] |= (was[lid] != now[lid]) & (was[lid] != LFT_DROP);
    }
    return (bool *)has_changed;
}

size_t port_set_size(const Snapshot *snap)
{
    size_t n_words = 1;
    for (size_t s = 0; s < snap->n_switches; s++)
        while (n_words * 64 <= snap->nodes[s].n_ports)
            n_words *= 2;
    return n_words;
}
