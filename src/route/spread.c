#include "route/spread.h"

#include <string.h>

#include "base/thread.h"
#include "route/chooser.h"

/* Spreading is serial, so its work is bounded: past this many paths priced, each entry is offered
 * fewer of its ports. Below half of it there is time for a second pass. */
enum { PATH_BUDGET = 6000000, FEWEST_OFFERS = 3 };

#define KERNEL static inline __attribute__((always_inline))

typedef uint32_t Flows[LFT_BLOCK_SIZE]; /* source hosts, for each LID of a block */

/* The traffic to one block of LIDs, as it is pushed from the sources along the tables. */
typedef struct {
    Block *entries;
    Flows *waiting;
    uint64_t *waiting_lanes;
    Flows *passed; /* kept only for spreading */
    uint64_t *passed_lanes;
    int64_t *loads; /* by channel */
    size_t n_open;
} Traffic;

typedef struct {
    Routing *routing;
    const Hops *hops;
    const Graph *graph;
    const uint64_t *open;
    size_t n_blocks;
    Traffic *traffic;     /* by worker */
    uint64_t *open_lanes; /* by block: LIDs with an open entry that carries traffic */
    size_t n_offers, turn;
} Spreader;

static void traffic_init(Traffic *traffic, const Graph *graph)
{
    size_t n = graph->n_switches + 1; /* one more, where delivered traffic goes */
    *traffic = (Traffic){.entries = g_new(Block, n),
                         .waiting = g_new0(Flows, n),
                         .waiting_lanes = g_new0(uint64_t, n),
                         .passed_lanes = g_new(uint64_t, n),
                         .loads = g_new0(int64_t, graph->n_channels)};
}

static void traffic_clear(Traffic *traffic)
{
    g_free(traffic->entries);
    g_free(traffic->waiting);
    g_free(traffic->waiting_lanes);
    g_free(traffic->passed);
    g_free(traffic->passed_lanes);
    g_free(traffic->loads);
}

/* Sends on what waits at s, plus `own` sources in each of those lanes. */
KERNEL void forward(const Graph *graph, Traffic *traffic, Switch s, uint64_t own_lanes,
                    bool counting)
{
    uint64_t lanes = traffic->waiting_lanes[s] | own_lanes;
    uint32_t own = own_lanes ? graph->hosts[s] : 0, n_switches = graph->n_switches;
    const Switch *peer = graph->peer + graph->first[s];
    const uint8_t *entries = traffic->entries[s];
    int64_t *loads = counting ? traffic->loads + graph->first[s] : NULL;
    Flows *waiting = traffic->waiting;
    uint64_t *waiting_lanes = traffic->waiting_lanes;

    waiting_lanes[s] = 0;
    traffic->passed_lanes[s] |= lanes;
    for (; lanes; lanes &= lanes - 1) {
        size_t lane = (size_t)__builtin_ctzll(lanes);
        uint32_t flow = waiting[s][lane] + own;
        size_t port = entries[lane] == LFT_DROP ? 0 : entries[lane];
        size_t next = MIN(peer[port], n_switches);
        waiting[s][lane] = 0;
        waiting[next][lane] += flow;
        waiting_lanes[next] |= lanes & -lanes;
        if (counting)
            loads[port] += flow;
        else
            traffic->passed[s][lane] += flow;
    }
}

/* Sweeping up and down the heights settles a fat tree in one round, and anything else in a few. */
KERNEL void push_traffic(const Spreader *spreader, Traffic *traffic, size_t block, uint64_t lanes,
                         bool counting)
{
    const Graph *graph = spreader->graph;
    const Shape *shape = spreader->hops->shape;
    routing_gather(spreader->routing, block, traffic->entries);
    memset(traffic->passed_lanes, 0, graph->n_switches * sizeof(uint64_t));

    bool moved = true;
    for (size_t sweep = 0; moved && sweep <= 2 * (size_t)shape->n_served; sweep++) {
        moved = false;
        for (size_t i = 0; i < shape->n_served; i++) {
            Switch s = shape->by_height[sweep % 2 ? shape->n_served - 1 - i : i];
            uint64_t own_lanes = sweep == 0 && graph->hosts[s] ? lanes : 0;
            if (own_lanes | traffic->waiting_lanes[s]) {
                forward(graph, traffic, s, own_lanes, counting);
                moved = true;
            }
        }
    }
}

static uint64_t open_and_used(const Spreader *spreader, const Traffic *traffic, size_t s,
                              size_t block)
{
    uint64_t passed = traffic->passed_lanes[s];
    return passed ? passed & spreader->open[s * spreader->n_blocks + block] : 0;
}

static void count_block(void *data, size_t block, unsigned worker)
{
    Spreader *spreader = data;
    Traffic *traffic = &spreader->traffic[worker];
    uint64_t host_lanes = 0;
    for (size_t lane = 0; lane < LFT_BLOCK_SIZE; lane++)
        host_lanes |= (uint64_t)spreader->graph->is_host_lid[block * LFT_BLOCK_SIZE + lane] << lane;
    if (!host_lanes)
        return;

    push_traffic(spreader, traffic, block, host_lanes, true);
    for (size_t s = 0; s < spreader->graph->n_switches; s++) {
        uint64_t lanes = open_and_used(spreader, traffic, s, block);
        if (lanes) {
            spreader->open_lanes[block] |= lanes;
            traffic->n_open += (size_t)__builtin_popcountll(lanes);
        }
    }
}

static void place(Spreader *spreader, const Placing *placing, const uint8_t *ports, size_t n_ports)
{
    uint8_t *entry = &routing_row(spreader->routing, placing->from)[placing->lid];
    chooser_add_to_path(placing, *entry, -placing->flow);
    *entry = chooser_pick(placing, *entry, ports, n_ports, spreader->turn, spreader->n_offers);
    chooser_add_to_path(placing, *entry, placing->flow);
    spreader->turn += MIN(n_ports, spreader->n_offers);
}

static void place_entries(Spreader *spreader, size_t block, Switch s, bool descending)
{
    Traffic *traffic = spreader->traffic;
    uint8_t ports[MAX_PORT_NUMBER];
    size_t n_ports = 0;
    Switch ports_are_for = NO_SWITCH;
    for (uint64_t lanes = open_and_used(spreader, traffic, s, block); lanes; lanes &= lanes - 1) {
        size_t lane = (size_t)__builtin_ctzll(lanes), lid = block * LFT_BLOCK_SIZE + lane;
        Switch to = spreader->routing->exits[lid].at;
        if ((hops_way(spreader->hops, s, to) == WAY_DOWN) != descending)
            continue;
        if (to != ports_are_for)
            n_ports = hops_allowed_ports(spreader->hops, s, ports_are_for = to, ports);
        g_assert(n_ports > 1);
        Placing placing = {spreader->graph, spreader->routing, s, (Lid)lid,
                           traffic->passed[s][lane]};
        place(spreader, &placing, ports, n_ports);
    }
}

/* Nearest the destination first: a move changes only the flows of entries already placed. */
static void spread_block(Spreader *spreader, size_t block)
{
    const Shape *shape = spreader->hops->shape;
    memset(spreader->traffic->passed, 0, spreader->graph->n_switches * sizeof(Flows));
    push_traffic(spreader, spreader->traffic, block, spreader->open_lanes[block], false);
    for (size_t i = 0; i < shape->n_served; i++)
        place_entries(spreader, block, shape->by_height[i], true);
    for (size_t i = shape->n_served; i-- > 0;)
        place_entries(spreader, block, shape->by_height[i], false);
}

/* Leaves the totals with the first worker. */
static void count_loads(Spreader *spreader)
{
    unsigned n_threads = spreader->hops->machine.n_threads;
    Traffic *total = spreader->traffic;
    for (unsigned worker = 0; worker < n_threads; worker++)
        traffic_init(&spreader->traffic[worker], spreader->graph);
    parallel_for(n_threads, spreader->n_blocks, count_block, spreader);
    for (Traffic *part = total + 1; part < total + n_threads; part++) {
        for (PortId channel = 0; channel < spreader->graph->n_channels; channel++)
            total->loads[channel] += part->loads[channel];
        total->n_open += part->n_open;
        traffic_clear(part);
    }
}

bool spread_load(Routing *routing, const Hops *hops, const uint64_t *open)
{
    enum { USUAL_UPLINKS = 20 };
    const Graph *graph = hops->graph;
    size_t n_blocks = routing->n_lids / LFT_BLOCK_SIZE;
    g_autofree Traffic *traffic = g_new(Traffic, hops->machine.n_threads);
    g_autofree uint64_t *open_lanes = g_new0(uint64_t, n_blocks);
    Spreader spreader = {routing, hops, graph, open, n_blocks, traffic, open_lanes, 0, 0};
    count_loads(&spreader);
    routing->loads = g_steal_pointer(&traffic->loads);

    spreader.n_offers = MAX(FEWEST_OFFERS, PATH_BUDGET / (traffic->n_open + 1));
    traffic->passed = g_new(Flows, graph->n_switches);
    for (int passes = spreader.n_offers >= (size_t)2 * USUAL_UPLINKS ? 2 : 1; passes > 0; passes--)
        for (size_t block = 0; block < n_blocks; block++)
            if (open_lanes[block])
                spread_block(&spreader, block);

    chooser_find_busiest_link(routing, graph);
    traffic_clear(traffic);
    return traffic->n_open > 0;
}
