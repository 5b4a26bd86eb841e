#include "report/change.h"

#include <string.h>

#include "report/quality.h"
#include "report/trace.h"

typedef struct {
    Change *change;
    const Plan *before, *after;
    Graph graph;              /* the later fabric's */
    Trace trace;              /* the earlier tables on it */
    const uint8_t **old_rows; /* by later switch; NULL for a new one */
    bool *has_moved;          /* by switch, in one column */
} Comparer;

static const Port *same_port(const Snapshot *in, const Snapshot *from, const Port *port)
{
    return snapshot_find_numbered(in, port_node(from, port)->guid, port->number);
}

static unsigned count_links_missing(const Snapshot *in, const Snapshot *from)
{
    unsigned count = 0;
    for (PortId id = 0; id < from->n_ports; id++) {
        const Port *port = &from->ports[id];
        if (port->peer == NO_ID || port->peer < id)
            continue;
        const Port *near = same_port(in, from, port);
        count += !near || near->peer == NO_ID ||
                 port_peer(in, near) != same_port(in, from, port_peer(from, port));
    }
    return count;
}

static unsigned count_switches_missing(const Snapshot *in, const Snapshot *from)
{
    unsigned count = 0;
    for (size_t s = 0; s < from->n_switches; s++)
        count += !snapshot_find_node(in, from->nodes[s].guid);
    return count;
}

static Lid lid_of_guid(const Plan *plan, Guid guid)
{
    const Port *port = snapshot_find_port(plan->snap, guid);
    return port ? plan_lid(plan, port) : LID_NONE;
}

static void compare_end_ports(Change *change, const Plan *before, const Plan *after)
{
    for (size_t lid = 1; lid < LID_FIRST_MULTICAST; lid++) {
        const Port *was = plan_port(before, (Lid)lid);
        Lid now = was && plan_lid(before, was) == lid ? lid_of_guid(after, was->guid) : (Lid)lid;
        change->lids_changed += now != LID_NONE && now != lid;
        if (now == LID_NONE && port_is_host(before->snap, was))
            g_ptr_array_add(change->hosts_gone, (Port *)was);
        change->hosts_added += plan_is_host_lid(after, lid) &&
                               lid_of_guid(before, plan_port(after, (Lid)lid)->guid) == LID_NONE;
    }
}

static void compare_routes(Comparer *comparer, size_t lid)
{
    const Column *column = &comparer->trace.column;
    const Graph *graph = &comparer->graph;
    const Routing *routing = comparer->after->routing;
    trace_follow(&comparer->trace, lid, routing->exits[lid]);
    for (size_t i = 0; i < column->n_settled; i++) {
        size_t s = column->order[i];
        comparer->has_moved[s] = routing_row(routing, s)[lid] != comparer->old_rows[s][lid] ||
                                 (i && comparer->has_moved[graph->peer[column->out[s]]]);
    }
    for (size_t s = 0; s < graph->n_switches; s++) {
        if (!graph->hosts[s] || !comparer->old_rows[s])
            continue;
        if (column->depth[s] == UNREACHED)
            comparer->change->forced_moves++;
        else
            comparer->change->needless_moves += comparer->has_moved[s];
    }
}

static void compare_block(Comparer *comparer, size_t first)
{
    uint64_t kept = 0, changed = 0;
    for (size_t lane = 0; lane < LFT_BLOCK_SIZE; lane++) {
        const Port *was = plan_port(comparer->before, (Lid)(first + lane));
        const Port *is = plan_port(comparer->after, (Lid)(first + lane));
        kept |= (uint64_t)(was && is && was->guid == is->guid) << lane;
    }
    for (size_t s = 0; kept && s < comparer->graph.n_switches; s++) {
        uint8_t *old = comparer->trace.entries[s];
        if (!comparer->old_rows[s]) {
            memset(old, LFT_DROP, LFT_BLOCK_SIZE);
            continue;
        }
        memcpy(old, comparer->old_rows[s] + first, LFT_BLOCK_SIZE);
        uint64_t lanes =
            kept & block_difference(old, routing_row(comparer->after->routing, s) + first);
        comparer->change->entries_changed += (unsigned)__builtin_popcountll(lanes);
        comparer->change->blocks_changed += lanes != 0;
        changed |= lanes;
    }
    for (; changed; changed &= changed - 1)
        if (plan_is_host_lid(comparer->after, first + (size_t)__builtin_ctzll(changed)))
            compare_routes(comparer, first + (size_t)__builtin_ctzll(changed));
}

static void compare_tables(Change *change, const Plan *before, const Plan *after)
{
    const Snapshot *snap = after->snap;
    g_autofree const uint8_t **old_rows = g_new0(const uint8_t *, snap->n_switches + 1);
    g_autofree bool *has_moved = g_new(bool, snap->n_switches + 1);
    for (size_t s = 0; s < snap->n_switches; s++) {
        const Node *old = snapshot_find_node(before->snap, snap->nodes[s].guid);
        if (old && old->type == NODE_SWITCH && node_is_served(before->snap, old) &&
            node_is_served(snap, &snap->nodes[s]))
            old_rows[s] = routing_row(before->routing, (size_t)(old - before->snap->nodes));
    }
    Comparer comparer = {change, before, after, .old_rows = old_rows, .has_moved = has_moved};
    graph_init_present(&comparer.graph, after);
    trace_init(&comparer.trace, &comparer.graph);
    for (size_t first = 0; first < after->routing->n_lids; first += LFT_BLOCK_SIZE)
        compare_block(&comparer, first);
    trace_clear(&comparer.trace);
    graph_clear(&comparer.graph);
}

void change_measure(Change *change, const Plan *before, const Plan *after)
{
    *change = (Change){.switches_added = count_switches_missing(before->snap, after->snap),
                       .switches_removed = count_switches_missing(after->snap, before->snap),
                       .links_added = count_links_missing(before->snap, after->snap),
                       .links_removed = count_links_missing(after->snap, before->snap),
                       .hosts_gone = g_ptr_array_new()};
    compare_end_ports(change, before, after);
    compare_tables(change, before, after);
}

void change_clear(Change *change)
{
    g_clear_pointer(&change->hosts_gone, g_ptr_array_unref);
}
