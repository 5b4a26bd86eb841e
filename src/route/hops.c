#include "route/hops.h"

#include <string.h>

#include "base/thread.h"

enum { ONE_HOP = N_WAYS, WAY_MASK = N_WAYS - 1, NO_WAY = 0x7FF8, PORTS_PER_PLANE = 16 };

#define KERNEL static inline __attribute__((always_inline))
#ifdef __x86_64__
#define WIDE __attribute__((target("avx2")))
#define HAS_WIDE_VECTORS __builtin_cpu_supports("avx2")
#else
#define WIDE
#define HAS_WIDE_VECTORS false
#endif

/* A way may take the trunks whose flags, under mask, equal value. */
static const struct {
    uint8_t mask, value;
} trunks_for[] = {
    [WAY_DOWN] = {TRUNK_UP, 0},
    [WAY_UP] = {TRUNK_UP, TRUNK_UP},
    [WAY_UP_NO_SIDE] = {TRUNK_UP | TRUNK_SIDE, TRUNK_UP},
    [WAY_TO_HUB] = {TRUNK_EARLIER | TRUNK_SIDE, TRUNK_EARLIER},
};

KERNEL bool may_take(const Hops *hops, PortId channel, Way way)
{
    return (hops->shape->trunk[channel] & trunks_for[way].mask) == trunks_for[way].value;
}

/* A neighbour is a next hop if its cost is nearest_cost plus no more than slack: it is one hop
 * nearer, by a way that may follow ours. */
KERNEL Cost nearest_cost(Cost own)
{
    return (Cost)((own & ~WAY_MASK) - ONE_HOP);
}

KERNEL uint16_t slack(Cost own)
{
    return (own & WAY_MASK) == WAY_UP_NO_SIDE ? WAY_UP : own & WAY_MASK;
}

KERNEL void cost_by_way(const Hops *hops, Switch s, size_t first, Way way, Cost *restrict cost)
{
    for (size_t i = 0; i < TILE; i++)
        cost[i] = NO_WAY;
    for (size_t n = hops->first_neighbour[way][s]; n < hops->first_neighbour[way][s + 1]; n++) {
        const Cost *restrict theirs = hops_costs_at(hops, hops->neighbours[n], first);
        for (size_t i = 0; i < TILE; i++)
            cost[i] = MIN(cost[i], theirs[i]);
    }
    for (size_t i = 0; i < TILE; i++) {
        Cost further = (Cost)((cost[i] & ~WAY_MASK) + ONE_HOP + (Cost)way);
        cost[i] = MIN(further, NO_WAY);
    }
}

KERNEL void fill_gaps(const Hops *hops, Switch s, size_t first, Way way)
{
    Cost *restrict own = hops_costs_at(hops, s, first), cost[TILE], worst = 0;
    for (size_t i = 0; i < TILE; i++)
        worst = MAX(worst, own[i]);
    if (worst != NO_WAY)
        return;
    cost_by_way(hops, s, first, way, cost);
    for (size_t i = 0; i < TILE; i++)
        own[i] = own[i] == NO_WAY ? cost[i] : own[i];
}

static bool climbs_a_side_trunk(const Hops *hops, Switch s)
{
    const uint32_t *all = hops->first_neighbour[WAY_UP],
                   *plain = hops->first_neighbour[WAY_UP_NO_SIDE];
    return all[s + 1] - all[s] != plain[s + 1] - plain[s];
}

/* A side trunk is safe only as a first hop, which it is not once a neighbour with no way of its own
 * sends its packets through s. */
static void keep_transit_off_side_trunks(const Hops *hops, Switch s, size_t first)
{
    Cost *own = hops_costs_at(hops, s, first), cost[TILE];
    cost_by_way(hops, s, first, WAY_UP_NO_SIDE, cost);
    for_each_trunk (channel, hops->graph, s) {
        if (hops->shape->trunk[channel] & (TRUNK_EARLIER | TRUNK_SIDE))
            continue;
        const Cost *theirs = hops_costs_at(hops, hops->graph->peer[channel], first);
        for (size_t i = 0; i < TILE; i++)
            if (theirs[i] == NO_WAY && (own[i] & WAY_MASK) == WAY_UP)
                own[i] = cost[i];
    }
}

static Switch parent_of(const Hops *hops, size_t s)
{
    PortId channel = hops->shape->to_parent[s];
    return channel == NO_ID ? NO_SWITCH : hops->graph->peer[channel];
}

static void pin_what_the_hub_cannot_reach(const Hops *hops, size_t first)
{
    Cost *own = hops_costs_at(hops, hops->shape->hub, first);
    for (size_t to = first; to < first + TILE && to < hops->graph->n_switches; to++) {
        if (own[to - first] != NO_WAY || !graph_serves(hops->graph, to))
            continue;
        hops->pinned[to] = true;
        own[to - first] = WAY_TO_HUB;
        for (size_t s = to; s != hops->shape->hub; s = parent_of(hops, s))
            own[to - first] += ONE_HOP;
    }
}

KERNEL void cost_tile(const Hops *hops, size_t first)
{
    const Shape *shape = hops->shape;
    if (shape->n_served < hops->graph->n_switches) /* the others' costs are only ever compared */
        memset(hops_costs_at(hops, 0, first), 0, sizeof(Cost) * TILE * hops->graph->n_switches);
    for (size_t i = 0; i < shape->n_served; i++) {
        Switch s = shape->by_height[i];
        cost_by_way(hops, s, first, WAY_DOWN, hops_costs_at(hops, s, first));
        if (s - first < TILE)
            *hops_costs_at(hops, s, s) = 0;
    }
    for (size_t i = shape->n_served; i-- > 0;)
        fill_gaps(hops, shape->by_height[i], first, WAY_UP);
    for (size_t i = shape->n_served; i-- > 0;)
        if (climbs_a_side_trunk(hops, shape->by_growth[i]))
            keep_transit_off_side_trunks(hops, shape->by_growth[i], first);
    pin_what_the_hub_cannot_reach(hops, first);
    for (size_t i = 1; i < shape->n_served; i++)
        fill_gaps(hops, shape->by_growth[i], first, WAY_TO_HUB);
}

static void cost_tile_baseline(void *hops, size_t tile, unsigned worker G_GNUC_UNUSED)
{
    cost_tile(hops, tile * TILE);
}

WIDE static void cost_tile_wide(void *hops, size_t tile, unsigned worker G_GNUC_UNUSED)
{
    cost_tile(hops, tile * TILE);
}

static void list_neighbours(Hops *hops)
{
    const Graph *graph = hops->graph;
    uint32_t count = 0;
    hops->neighbours = g_new(Switch, (size_t)N_WAYS * graph->n_channels + 1);
    for (Way way = WAY_DOWN; way < N_WAYS; way++) {
        hops->first_neighbour[way] = g_new(uint32_t, graph->n_switches + 1);
        for (size_t s = 0; s < graph->n_switches; s++) {
            hops->first_neighbour[way][s] = count;
            for (PortId channel = graph->first[s]; channel < graph->first[s + 1]; channel++) {
                hops->neighbours[count] = graph->peer[channel];
                count += (graph->peer[channel] != NO_SWITCH) & may_take(hops, channel, way);
            }
        }
        hops->first_neighbour[way][graph->n_switches] = count;
    }
}

void hops_init(Hops *hops, const Graph *graph, const Shape *shape, Machine machine)
{
    machine.baseline_instructions |= !HAS_WIDE_VECTORS;
    size_t stride = (size_t)(graph->n_switches + TILE - 1) / TILE * TILE;
    *hops = (Hops){.graph = graph,
                   .shape = shape,
                   .machine = machine,
                   .stride = stride,
                   .costs = g_new(Cost, graph->n_switches * stride),
                   .pinned = g_new0(bool, graph->n_switches)};
    list_neighbours(hops);
    parallel_for(machine.n_threads, stride / TILE,
                 machine.baseline_instructions ? cost_tile_baseline : cost_tile_wide, hops);
}

void hops_clear(Hops *hops)
{
    for (Way way = WAY_DOWN; way < N_WAYS; way++)
        g_free(hops->first_neighbour[way]);
    g_free(hops->neighbours);
    g_free(hops->costs);
    g_free(hops->pinned);
}

/* The port down the spanning tree, if `from` lies between the hub and `to`; else 0. */
static uint8_t pinned_port(const Hops *hops, Switch from, size_t to)
{
    for (size_t s = to; s != hops->shape->hub; s = parent_of(hops, s))
        if (parent_of(hops, s) == from)
            return channel_port(hops->graph, from,
                                channel_reverse(hops->graph, hops->shape->to_parent[s]));
    return 0;
}

size_t hops_allowed_ports(const Hops *hops, Switch from, Switch to, uint8_t *ports)
{
    if (hops->pinned[to] && (ports[0] = pinned_port(hops, from, to)))
        return 1;
    size_t count = 0;
    Cost own = hops_cost(hops, from, to);
    for_each_trunk (channel, hops->graph, from) {
        if (!may_take(hops, channel, own & WAY_MASK))
            continue;
        Cost theirs = hops_cost(hops, hops->graph->peer[channel], to);
        if ((uint16_t)(theirs - nearest_cost(own)) <= slack(own))
            ports[count++] = channel_port(hops->graph, from, channel);
    }
    return count;
}

/* One word of each set of a tile: the ports from first_port up that lead one hop nearer. */
KERNEL void nearer_ports(const Hops *hops, Switch from, size_t first, size_t first_port,
                         uint64_t *restrict words)
{
    const Graph *graph = hops->graph;
    const Cost *own = hops_costs_at(hops, from, first);
    Cost nearest[TILE];
    uint16_t slacks[TILE], planes[64 / PORTS_PER_PLANE][TILE] = {0};
    for (size_t i = 0; i < TILE; i++) {
        nearest[i] = nearest_cost(own[i]);
        slacks[i] = slack(own[i]);
    }
    PortId base = graph->first[from] + (PortId)first_port;
    for (PortId bit = 0; bit < 64 && base + bit < graph->first[from + 1]; bit++) {
        if (graph->peer[base + bit] == NO_SWITCH)
            continue;
        const Cost *restrict theirs = hops_costs_at(hops, graph->peer[base + bit], first);
        uint16_t *restrict plane = planes[bit / PORTS_PER_PLANE];
        uint16_t flag = (uint16_t)(1U << bit % PORTS_PER_PLANE);
        for (size_t i = 0; i < TILE; i++)
            plane[i] |= (uint16_t)(theirs[i] - nearest[i]) <= slacks[i] ? flag : 0;
    }
    for (size_t i = 0; i < TILE; i++)
        words[i] = planes[0][i] | (uint64_t)planes[1][i] << 16 | (uint64_t)planes[2][i] << 32 |
                   (uint64_t)planes[3][i] << 48;
}

KERNEL void allowed_sets(const Hops *hops, Switch from, uint64_t *sets)
{
    size_t n_words = port_set_words(hops->graph, from);
    uint64_t permitted[MAX_SET_WORDS][WAY_MASK + 1] = {0}, nearer[TILE];
    for_each_trunk (channel, hops->graph, from) {
        uint8_t port = channel_port(hops->graph, from, channel);
        for (Way way = WAY_DOWN; way <= WAY_TO_HUB; way++)
            permitted[port / 64][way] |= (uint64_t)may_take(hops, channel, way) << port % 64;
    }
    for (size_t first = 0; first < hops->stride; first += TILE) {
        const Cost *own = hops_costs_at(hops, from, first);
        for (size_t word = 0; word < n_words; word++) {
            nearer_ports(hops, from, first, word * 64, nearer);
            for (size_t i = 0; i < TILE; i++)
                sets[(first + i) * n_words + word] = nearer[i] & permitted[word][own[i] & WAY_MASK];
        }
    }
}

WIDE static void allowed_sets_wide(const Hops *hops, Switch from, uint64_t *sets)
{
    allowed_sets(hops, from, sets);
}

void hops_allowed_sets(const Hops *hops, Switch from, uint64_t *sets)
{
    if (hops->machine.baseline_instructions)
        allowed_sets(hops, from, sets);
    else
        allowed_sets_wide(hops, from, sets);

    size_t n_words = port_set_words(hops->graph, from);
    const bool *end = hops->pinned + hops->graph->n_switches;
    for (const bool *at = hops->pinned; (at = memchr(at, true, (size_t)(end - at))); at++) {
        size_t to = (size_t)(at - hops->pinned);
        uint8_t port = pinned_port(hops, from, to);
        if (port) {
            memset(sets + to * n_words, 0, n_words * sizeof *sets);
            sets[to * n_words + port / 64] = UINT64_C(1) << port % 64;
        }
    }
}

static void doubt_changed_costs(const Hops *a, const Hops *b, Switch s, size_t first,
                                uint64_t *doubted)
{
    const Cost *ours = hops_costs_at(a, s, first), *theirs = hops_costs_at(b, s, first);
    if (memcmp(ours, theirs, TILE * sizeof(Cost)) == 0)
        return;
    uint64_t changed[TILE / 64] = {0};
    for (size_t i = 0; i < TILE; i++)
        changed[i / 64] |= (uint64_t)(ours[i] != theirs[i]) << i % 64;
    for (size_t word = 0; word < TILE / 64; word++) {
        doubted[(s * a->stride + first) / 64 + word] |= changed[word];
        for_each_trunk (channel, a->graph, s)
            doubted[(a->graph->peer[channel] * a->stride + first) / 64 + word] |= changed[word];
    }
}

static void doubt_pinned(const Hops *hops, uint64_t *doubted)
{
    for (size_t to = 0; to < hops->graph->n_switches; to++)
        for (size_t s = to; hops->pinned[to] && s != NO_SWITCH; s = parent_of(hops, s))
            doubted[(s * hops->stride + to) / 64] |= UINT64_C(1) << to % 64;
}

static bool has_same_trunks(const Hops *a, const Hops *b, size_t s)
{
    PortId first = a->graph->first[s], count = a->graph->first[s + 1] - first;
    return memcmp(a->graph->peer + first, b->graph->peer + first, count * sizeof(Switch)) == 0 &&
           memcmp(a->shape->trunk + first, b->shape->trunk + first, count) == 0;
}

uint64_t *hops_compare(const Hops *a, const Hops *b)
{
    uint64_t *doubted = g_new0(uint64_t, a->graph->n_switches * a->stride / 64);
    for (size_t first = 0; first < a->stride; first += TILE)
        for (Switch s = 0; s < a->graph->n_switches; s++)
            doubt_changed_costs(a, b, s, first, doubted);
    for (size_t s = 0; s < a->graph->n_switches; s++)
        if (!has_same_trunks(a, b, s))
            memset(doubted + s * a->stride / 64, 0xFF, a->stride / 8);
    doubt_pinned(a, doubted);
    doubt_pinned(b, doubted);
    return doubted;
}
