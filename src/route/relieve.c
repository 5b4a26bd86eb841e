#include "route/relieve.h"

#include <stdlib.h>

#include "route/chooser.h"

/* A channel is hot within this share of the busiest one, or among so many of the busiest. */
enum { HOT_SHARE = 16, FEWEST_HOT = 16 };
/* Where nothing can leave the hot channels, warm and then cooler ones may make room. */
enum { MOST_WIDENINGS = 3 };

typedef struct {
    const Relief *relief;
    Column column;
    uint64_t hot;
    uint64_t warm;        /* no more than hot; a move off a channel in between must gain more */
    GArray *hot_channels; /* the warm ones too */
    uint64_t *heat;       /* by switch: the use of the busiest channel on its path */
} Reliever;

static uint64_t use_with(const Relief *relief, PortId channel, int64_t more)
{
    return channel_use(relief->graph, channel, relief->routing->loads[channel] + more);
}

/* Two paths of one length, compared up to where they meet. Returns the new one's busiest use with
 * the flow on it, or UINT64_MAX unless that relieves a hot channel. */
static uint64_t use_after_move(const Reliever *reliever, Switch s, PortId new)
{
    const Column *column = &reliever->column;
    uint64_t before = 0, after = 0;
    for (PortId old = column->out[s]; old != new;
         old = column_next(column, old), new = column_next(column, new)) {
        before = MAX(before, use_with(reliever->relief, old, 0));
        after = MAX(after, use_with(reliever->relief, new, column->flow[s]));
    }
    uint64_t least_gain = before >= reliever->hot ? 0 : before / HOT_SHARE;
    return before >= reliever->warm && after + least_gain < before ? after : UINT64_MAX;
}

static bool is_allowed(Reliever *reliever, Switch s, PortId channel, Lid lid)
{
    Column *column = &reliever->column;
    PortId old = column->out[s];
    column->out[s] = channel;
    bool allowed = reliever->relief->allows(reliever->relief->data, column, s, lid);
    column->out[s] = old;
    return allowed;
}

static void shift_flow(Reliever *reliever, PortId channel, int64_t flow)
{
    Column *column = &reliever->column;
    for (; channel != NO_ID; channel = column_next(column, channel)) {
        reliever->relief->routing->loads[channel] += flow;
        column->flow[column->graph->peer[channel]] += (uint32_t)flow;
    }
}

static bool move_entry(Reliever *reliever, Switch s, Lid lid)
{
    Column *column = &reliever->column;
    const Graph *graph = column->graph;
    PortId best = NO_ID;
    uint64_t least = UINT64_MAX;
    for_each_trunk (channel, graph, s) {
        if (column->depth[graph->peer[channel]] + 1 != column->depth[s])
            continue;
        uint64_t use = use_after_move(reliever, s, channel);
        if (use < least && is_allowed(reliever, s, channel, lid)) {
            least = use;
            best = channel;
        }
    }
    if (best == NO_ID)
        return false;
    shift_flow(reliever, column->out[s], -(int64_t)column->flow[s]);
    shift_flow(reliever, column->out[s] = best, column->flow[s]);
    const Relief *relief = reliever->relief;
    table_set(&relief->routing->tables[s], lid, channel_port(graph, s, best));
    if (relief->moved)
        relief->moved(relief->data, s, lid, channel_port(graph, s, best));
    return true;
}

/* Nearest first, where one move shifts the most. */
static size_t relieve_column(Reliever *reliever, Lid lid, size_t most_moves)
{
    Column *column = &reliever->column;
    size_t n_moves = 0;
    column_trace(column, reliever->relief->routing, lid);
    reliever->heat[column->to] = 0;
    for (size_t i = 1; i < column->n_settled && n_moves < most_moves; i++) {
        Switch s = column->order[i];
        reliever->heat[s] = MAX(use_with(reliever->relief, column->out[s], 0),
                                reliever->heat[column->graph->peer[column->out[s]]]);
        if (reliever->heat[s] >= reliever->warm && column->flow[s])
            n_moves += move_entry(reliever, s, lid);
    }
    return n_moves;
}

static int compare_uses(const void *a, const void *b)
{
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return (x < y) - (x > y);
}

static void find_hot_channels(Reliever *reliever, unsigned widening)
{
    const Graph *graph = reliever->column.graph;
    g_autofree uint64_t *uses = g_new(uint64_t, graph->n_channels);
    for (PortId channel = 0; channel < graph->n_channels; channel++)
        uses[channel] = use_with(reliever->relief, channel, 0);
    qsort(uses, graph->n_channels, sizeof *uses, compare_uses);
    reliever->hot =
        MIN(uses[0] - uses[0] / HOT_SHARE, uses[MIN(FEWEST_HOT, graph->n_channels - 1)] + 1);
    reliever->warm = MAX(reliever->hot - reliever->hot * widening / (MOST_WIDENINGS + 1), 1);
    g_array_set_size(reliever->hot_channels, 0);
    for (PortId channel = 0; channel < graph->n_channels; channel++)
        if (graph->peer[channel] != NO_SWITCH &&
            use_with(reliever->relief, channel, 0) >= reliever->warm)
            g_array_append_val(reliever->hot_channels, channel);
}

static bool may_relieve(const Reliever *reliever, size_t lid)
{
    const Relief *relief = reliever->relief;
    if (!relief->graph->is_host_lid[lid] || (relief->lids && !relief->lids[lid]))
        return false;
    for (size_t i = 0; i < reliever->hot_channels->len; i++) {
        PortId channel = g_array_index(reliever->hot_channels, PortId, i);
        const Port *port = &relief->graph->snap->ports[channel];
        if (routing_row(relief->routing, port->node)[lid] == port->number &&
            use_with(relief, channel, 0) >= reliever->warm)
            return true;
    }
    return false;
}

size_t relieve(const Relief *relief)
{
    enum { MOST_ROUNDS = 32 };
    const Graph *graph = relief->graph;
    g_autofree uint64_t *heat = g_new(uint64_t, graph->n_switches);
    g_autoptr(GArray) hot_channels = g_array_new(FALSE, FALSE, sizeof(PortId));
    Reliever reliever = {.relief = relief, .hot_channels = hot_channels, .heat = heat};
    column_init(&reliever.column, graph);
    size_t n_moves = 0, effort = 0;
    unsigned widening = 0, widest = relief->widens ? MOST_WIDENINGS : 0;
    for (unsigned round = 0; round < MOST_ROUNDS && widening <= widest &&
                             n_moves < relief->most_moves && effort < relief->most_effort;
         round++) {
        size_t n_before = n_moves;
        find_hot_channels(&reliever, widening);
        for (size_t lid = 1; lid < relief->routing->n_lids && n_moves < relief->most_moves &&
                             effort < relief->most_effort;
             lid++) {
            if (!may_relieve(&reliever, lid))
                continue;
            n_moves += relieve_column(&reliever, (Lid)lid, relief->most_moves - n_moves);
            effort += graph->n_switches;
        }
        widening += n_moves == n_before;
    }
    column_clear(&reliever.column);
    chooser_find_busiest_link(relief->routing, graph);
    return n_moves;
}
