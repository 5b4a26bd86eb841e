#include "plan/passing_loops.h"

#include <string.h>

#include "route/waits.h"

/* In steps of searching for cycles. A turn that there is no time to clear is taken for unsafe. */
enum { SEARCH_BUDGET = 100000000 };
enum { LONGEST_LOOK = 3 };

typedef struct {
    const Routing *routing;
    const OldTable *installed;
    Graph graph;
    Waits waits;
    size_t look; /* how many channels in a row fix a wait */
    uint64_t *dropped;
    bool has_dropped;

    /* For the LID at hand. */
    size_t lid;
    const uint64_t *changed; /* by switch, for its block */
    uint64_t *drops;         /* the same */
} Transition;

static bool has(const Transition *transition, const uint64_t *lanes, Switch s)
{
    return lanes[s] >> transition->lid % LFT_BLOCK_SIZE & 1;
}

static PortId trunk_by(const Transition *transition, Switch s, uint8_t port)
{
    const Graph *graph = &transition->graph;
    return graph_peer_by_port(graph, s, port) == NO_SWITCH ? NO_ID : graph->first[s] + port;
}

/* Tries each way in which a route's first channels can go on from s. `culprit` is the last switch
 * so far whose old entry it took. Past a new entry all are new, by the order of the writes. */
static void try_ways(Transition *transition, Switch s, PortId *route, size_t length, Switch culprit,
                     bool is_past_new)
{
    bool has_changed =
        s != NO_SWITCH && length < transition->look && has(transition, transition->changed, s);
    if (s == NO_SWITCH || length == transition->look) {
        if (culprit != NO_SWITCH && route[0] != NO_ID &&
            !has(transition, transition->drops, culprit) &&
            !waits_admit_route(&transition->waits, route[0], route[1],
                               length > 2 ? route[2] : NO_ID)) {
            transition->drops[culprit] |= UINT64_C(1) << transition->lid % LFT_BLOCK_SIZE;
            transition->has_dropped = true;
        }
        return;
    }
    for (int is_old = 0;
         is_old <= (has_changed && !is_past_new && !has(transition, transition->drops, s));
         is_old++) {
        route[length] = trunk_by(transition, s,
                                 is_old ? old_entry(&transition->installed[s], transition->lid)
                                        : routing_row(transition->routing, s)[transition->lid]);
        try_ways(transition,
                 route[length] == NO_ID ? NO_SWITCH : transition->graph.peer[route[length]], route,
                 length + 1, is_old ? s : culprit, is_past_new || (has_changed && !is_old));
    }
}

/* The entries, by switch, whose routes can meet a changed one within their first channels. */
static void find_near(const Transition *transition, uint64_t *near, uint64_t *before)
{
    const Graph *graph = &transition->graph;
    memcpy(near, transition->changed, graph->n_switches * sizeof *near);
    for (size_t hops = 1; hops < transition->look; hops++) {
        memcpy(before, near, graph->n_switches * sizeof *near);
        for (size_t s = 0; s < graph->n_switches; s++)
            if (before[s])
                for_each_trunk (channel, graph, s)
                    near[graph->peer[channel]] |= before[s];
    }
}

/* Host traffic has the first claim on the turns. */
static void try_block(Transition *transition, size_t block, bool for_hosts, const uint64_t *near)
{
    const Graph *graph = &transition->graph;
    uint64_t host_lanes = 0;
    for (size_t lane = 0; lane < LFT_BLOCK_SIZE; lane++)
        host_lanes |= (uint64_t)graph->is_host_lid[block * LFT_BLOCK_SIZE + lane] << lane;
    for (Switch s = 0; s < graph->n_switches; s++) {
        for (uint64_t lanes = near[s] & (for_hosts ? host_lanes : ~host_lanes); lanes;
             lanes &= lanes - 1) {
            PortId route[LONGEST_LOOK] = {NO_ID, NO_ID, NO_ID};
            transition->lid = block * LFT_BLOCK_SIZE + (size_t)__builtin_ctzll(lanes);
            try_ways(transition, s, route, 0, NO_SWITCH, false);
        }
    }
}

static void try_all(Transition *transition, const uint64_t *changed, const atomic_bool *has_changes)
{
    size_t n_switches = transition->graph.n_switches;
    g_autofree uint64_t *near = g_new(uint64_t, n_switches), *before = g_new(uint64_t, n_switches);
    for (int for_hosts = 1; for_hosts >= 0; for_hosts--) {
        for (size_t block = 0; block < transition->routing->n_lids / LFT_BLOCK_SIZE; block++) {
            if (!has_changes[block])
                continue;
            transition->changed = changed + block * n_switches;
            transition->drops = transition->dropped + block * n_switches;
            find_near(transition, near, before);
            try_block(transition, block, for_hosts, near);
        }
    }
}

uint64_t *passing_loops_break(const Plan *plan, const OldTable *installed, const uint64_t *changed,
                              const atomic_bool *has_changes)
{
    const Routing *routing = plan->routing;
    size_t n_blocks = routing->n_lids / LFT_BLOCK_SIZE, first = 0;
    while (first < n_blocks && !has_changes[first])
        first++;
    if (!routing->turns || first == n_blocks)
        return NULL;
    g_autofree uint64_t *dropped = g_new0(uint64_t, n_blocks * routing->n_switches);
    Transition transition = {routing, installed,
                             .look = routing->lanes.n_lanes > 1 ? LONGEST_LOOK : 2,
                             .dropped = dropped};
    Waits *waits = &transition.waits;
    graph_init(&transition.graph, plan->snap, routing);
    waits_init(waits, &transition.graph, &routing->lanes);
    waits_take_turns(waits, routing->turns);
    waits->effort = SEARCH_BUDGET;
    try_all(&transition, changed, has_changes);
    waits_clear(waits);
    graph_clear(&transition.graph);
    return transition.has_dropped ? g_steal_pointer(&dropped) : NULL;
}
