#include "route/homes.h"

#include <string.h>

#include "base/thread.h"

typedef struct {
    Guid guid;
    Table *table; /* LFT_DROP where an entry has no home yet */
    bool was_leaf;
    bool was_trunk[MAX_PORT_NUMBER + 1];
} Home;

typedef struct {
    const Homes *homes;
    const Snapshot *snap;
    const Routing *routing;
    const bool *lid_has_moved;
} Settling;

static void home_free(void *data)
{
    Home *home = data;
    g_clear_pointer(&home->table, table_unref);
    g_free(home);
}

void homes_init(Homes *homes)
{
    homes->by_guid = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, home_free);
}

void homes_clear(Homes *homes)
{
    g_hash_table_unref(homes->by_guid);
}

static Home *home_of(const Homes *homes, const Snapshot *snap, size_t s)
{
    const Node *node = &snap->nodes[s];
    return node_port(snap, node, 0)->served ? g_hash_table_lookup(homes->by_guid, &node->guid)
                                            : NULL;
}

Table **homes_tables(const Homes *homes, const Snapshot *snap)
{
    Table **tables = g_new0(Table *, snap->n_switches);
    for (size_t s = 0; s < snap->n_switches; s++) {
        const Home *home = home_of(homes, snap, s);
        tables[s] = home ? home->table : NULL;
    }
    return tables;
}

void homes_forget(Homes *homes)
{
    g_hash_table_remove_all(homes->by_guid);
}

void homes_review(Homes *homes, const Snapshot *snap, const uint16_t *level)
{
    bool is_stale = g_hash_table_size(homes->by_guid) > 2 * MAX_SWITCHES;
    for (size_t s = 0; s < snap->n_switches; s++) {
        const Home *home = level[s] == 0 ? home_of(homes, snap, s) : NULL;
        is_stale |= home && !home->was_leaf;
    }
    if (is_stale)
        homes_forget(homes);
}

bool homes_note_shape(Homes *homes, const Graph *graph, const uint16_t *level)
{
    bool has_new_trunks = false;
    for (size_t s = 0; s < graph->n_switches; s++) {
        if (!graph_serves(graph, s))
            continue;
        Home *home = home_of(homes, graph->snap, s);
        if (!home) {
            home = g_new0(Home, 1);
            home->guid = graph->snap->nodes[s].guid;
            g_hash_table_insert(homes->by_guid, &home->guid, home);
        }
        home->was_leaf |= level[s] == 0;
        for_each_trunk (channel, graph, s) {
            has_new_trunks |= !home->was_trunk[channel_port(graph, s, channel)];
            home->was_trunk[channel_port(graph, s, channel)] = true;
        }
    }
    return has_new_trunks;
}

/* Shares whichever table it comes out equal to, as it mostly does. */
static Table *merge(Table *home, Table *now, const bool *lid_has_moved)
{
    Table *merged = table_copy(now);
    uint8_t *restrict entries = merged->entries;
    const uint8_t *restrict old = home->entries;
    const uint8_t *restrict moved = (const uint8_t *)lid_has_moved;
    for (size_t lid = 0, n_lids = MIN(home->length, now->length); lid < n_lids; lid++)
        entries[lid] = (old[lid] == LFT_DROP) | moved[lid] ? entries[lid] : old[lid];

    Table *twin = memcmp(entries, now->entries, now->length) == 0                         ? now
                  : home->length == now->length && memcmp(entries, old, now->length) == 0 ? home
                                                                                          : NULL;
    if (!twin)
        return merged;
    table_unref(merged);
    return table_ref(twin);
}

static void settle_switch(void *data, size_t s, unsigned worker G_GNUC_UNUSED)
{
    const Settling *settling = data;
    Home *home = home_of(settling->homes, settling->snap, s);
    if (!home)
        return;
    Table *old = home->table, *now = settling->routing->tables[s];
    home->table = old ? merge(old, now, settling->lid_has_moved) : table_ref(now);
    if (old)
        table_unref(old);
}

void homes_settle(Homes *homes, const Snapshot *snap, const Routing *routing,
                  const bool *lid_has_moved, unsigned n_threads)
{
    parallel_for(n_threads, snap->n_switches, settle_switch,
                 &(Settling){homes, snap, routing, lid_has_moved});
}

void homes_move(Homes *homes, const Snapshot *snap, const Routing *from, const Routing *to)
{
    for (size_t s = 0; s < snap->n_switches; s++)
        for (size_t lid = 0; from->tables[s] != to->tables[s] && lid < to->n_lids; lid++)
            if (routing_row(from, s)[lid] != routing_row(to, s)[lid])
                table_set(&home_of(homes, snap, s)->table, lid, routing_row(to, s)[lid]);
}
