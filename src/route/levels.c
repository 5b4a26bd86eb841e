#include "route/levels.h"

#include <string.h>

enum { USUAL_TOP = 2, WIDEST_TREE = 8 };

/* The host count of the median host's switch. A median over switches would be 1 wherever every
 * switch carries an aggregation node. */
static uint32_t usual_host_count(const Graph *graph)
{
    uint32_t hosts_by_count[MAX_PORT_NUMBER + 1] = {0}, total = 0, count = 0;
    for (size_t s = 0; s < graph->n_switches; s++) {
        hosts_by_count[graph->compute_hosts[s]] += graph->compute_hosts[s];
        total += graph->compute_hosts[s];
    }
    for (uint32_t below = hosts_by_count[0]; 2 * below < total; below += hosts_by_count[count])
        count++;
    return count;
}

static void spread_from_leaves(const Graph *graph, uint16_t *level)
{
    for (size_t s = 0; s < graph->n_switches; s++)
        if (level[s] != 0)
            level[s] = UNREACHED;
    graph_spread_distances(graph, level);
}

static bool has_more_hosts_than_its_neighbours(const Graph *graph, size_t s)
{
    for_each_trunk (channel, graph, s) {
        if (graph->compute_hosts[graph->peer[channel]] >= graph->compute_hosts[s])
            return false;
    }
    return true;
}

typedef struct {
    uint16_t shared;           /* neighbours in common with the switch being asked about */
    Switch last_via, asked_by; /* so that parallel trunks count once, and nothing needs clearing */
    Switch counted_by;
} Tally;

static unsigned tally_leaves_under(const Graph *graph, const uint16_t *level, Switch s, Switch via,
                                   Tally *tallies)
{
    unsigned most = 0;
    for_each_trunk (channel, graph, via) {
        Tally *tally = &tallies[graph->peer[channel]];
        if (level[graph->peer[channel]] != 0)
            continue;
        if (tally->asked_by != s)
            *tally = (Tally){0, NO_SWITCH, s, tally->counted_by};
        tally->shared = (uint16_t)(tally->shared + (tally->last_via != via));
        tally->last_via = via;
        most = MAX(most, tally->shared);
    }
    return most;
}

/* Whether s is cabled as some leaf is, and so is a leaf whose hosts are few or have yet to boot. */
static bool is_twin_of_a_leaf(const Graph *graph, const uint16_t *level, Switch s, Tally *tallies)
{
    unsigned neighbours = 0, most_shared = 0;
    for_each_trunk (channel, graph, s) {
        Switch via = graph->peer[channel];
        if (tallies[via].counted_by == s)
            continue;
        tallies[via].counted_by = s;
        neighbours++;
        unsigned shared = tally_leaves_under(graph, level, s, via, tallies);
        most_shared = MAX(most_shared, shared);
        if (4 * (neighbours - most_shared) >= graph->first[s + 1] - graph->first[s])
            return false; /* too many are unshared already */
    }
    return 4 * most_shared > 3 * neighbours;
}

static void add_twins(const Graph *graph, uint16_t *level)
{
    g_autofree Tally *tallies = g_new(Tally, graph->n_switches);
    g_autofree bool *twin = g_new0(bool, graph->n_switches);
    memset(tallies, 0xFF, graph->n_switches * sizeof *tallies);
    for (Switch s = 0; s < graph->n_switches; s++)
        twin[s] = level[s] == 2 && is_twin_of_a_leaf(graph, level, s, tallies);
    for (size_t s = 0; s < graph->n_switches; s++)
        if (twin[s])
            level[s] = 0;
}

/* As in a tree, where few trunks join two leaves. */
static bool leaves_stand_apart(const Graph *graph, const uint16_t *level)
{
    size_t n_channels = 0, n_to_leaves = 0;
    for (size_t s = 0; s < graph->n_switches; s++) {
        if (level[s] != 0)
            continue;
        for_each_trunk (channel, graph, s) {
            n_channels++;
            n_to_leaves += level[graph->peer[channel]] == 0;
        }
    }
    return 4 * n_to_leaves < n_channels;
}

/* One step of a flood from many switches at once, each of which is a bit. */
static uint64_t *flood_further(const Graph *graph, uint64_t *before)
{
    uint64_t *after = g_memdup2(before, graph->n_switches * sizeof *before);
    for (size_t s = 0; s < graph->n_switches; s++)
        if (before[s])
            for_each_trunk (channel, graph, s)
                after[graph->peer[channel]] |= before[s];
    g_free(before);
    return after;
}

/* Storage is often cabled to the cores, or to a switch just under them. Taking that for a leaf
 * would pull those cores down. It gives itself away as one of a few that are nearer to most
 * leaves than the rest are. */
static void pass_over_central_leaves(const Graph *graph, uint16_t *level)
{
    g_autofree Switch *leaves = g_new(Switch, graph->n_switches + 1);
    g_autofree uint64_t *reached_by = g_new0(uint64_t, graph->n_switches + 1);
    size_t n_leaves = 0, n_central = 0;
    for (Switch s = 0; s < graph->n_switches; s++)
        if (level[s] == 0)
            leaves[n_leaves++] = s;
    size_t n_sources = MIN(n_leaves, 64);
    for (size_t i = 0; i < n_sources; i++)
        reached_by[leaves[i * n_leaves / n_sources]] = UINT64_C(1) << i;

    for (unsigned hops = 1; hops <= WIDEST_TREE; hops++) {
        reached_by = flood_further(graph, reached_by);
        size_t n_near = n_central;
        for (size_t i = n_central; i < n_leaves; i++) {
            Switch s = leaves[i];
            if (4 * (size_t)__builtin_popcountll(reached_by[s]) >= 3 * n_sources) {
                leaves[i] = leaves[n_near];
                leaves[n_near++] = s;
            }
        }
        if (4 * n_near > n_leaves)
            return;
        for (; n_central < n_near; n_central++)
            level[leaves[n_central]] = UNREACHED;
    }
}

/* Whether a leaf's ways to the others are as short without the switches above a level. */
static bool is_high_enough(const Graph *graph, const uint16_t *level, unsigned top, Switch leaf,
                           const uint16_t *distance)
{
    enum { SHUT = UNREACHED - 1 };
    g_autofree uint16_t *within = g_new(uint16_t, graph->n_switches);
    for (size_t s = 0; s < graph->n_switches; s++)
        within[s] = s == leaf ? 0 : level[s] > top ? SHUT : UNREACHED;
    graph_spread_distances(graph, within);
    for (size_t s = 0; s < graph->n_switches; s++)
        if (level[s] == 0 && within[s] != distance[s])
            return false;
    return true;
}

/* What hangs off the cores and has no leaf, such as a pod whose racks are off, would be the top.
 * The spanning tree would run through it and shut out other pods' trunks, so it is folded down. */
static void fold_needless_levels(const Graph *graph, uint16_t *level)
{
    unsigned highest = 0, top = USUAL_TOP;
    Switch leaf = 0;
    for (Switch s = 0; s < graph->n_switches; s++) {
        highest = level[s] == UNREACHED ? highest : MAX(highest, level[s]);
        leaf = level[s] == 0 ? s : leaf;
    }
    if (highest <= top)
        return;
    g_autofree uint16_t *distance = g_new(uint16_t, graph->n_switches);
    graph_distances_from(graph, leaf, distance);
    while (top < highest && !is_high_enough(graph, level, top, leaf, distance))
        top++;
    for (size_t s = 0; s < graph->n_switches; s++)
        if (level[s] > top && level[s] != UNREACHED)
            level[s] = (uint16_t)(2 * top - MIN(level[s], 2 * top));
}

uint16_t *levels_find(const Graph *graph)
{
    uint16_t *level = g_new(uint16_t, graph->n_switches + 1);
    uint32_t usual = usual_host_count(graph);
    for (size_t s = 0; s < graph->n_switches; s++)
        level[s] = graph_serves(graph, s) && 2 * graph->compute_hosts[s] >= usual ? 0 : UNREACHED;
    if (leaves_stand_apart(graph, level))
        pass_over_central_leaves(graph, level);
    spread_from_leaves(graph, level);

    /* The thinly used leaves of a pod that has no other. */
    for (size_t s = 0; s < graph->n_switches; s++)
        if (level[s] >= 2 * USUAL_TOP && level[s] != UNREACHED &&
            has_more_hosts_than_its_neighbours(graph, s))
            level[s] = 0;
    spread_from_leaves(graph, level);

    add_twins(graph, level);
    spread_from_leaves(graph, level);
    fold_needless_levels(graph, level);
    return level;
}

/* Leaves lie at the depth below the roots that has the most hosts, or deeper. */
uint16_t *levels_from_roots(const Graph *graph, const GuidList *roots)
{
    g_autofree uint16_t *depth = g_new(uint16_t, graph->n_switches + 1);
    memset(depth, 0xFF, graph->n_switches * sizeof *depth);
    bool has_root = false;
    for_each_listed (line, roots) {
        PortId exit = graph_listed_exit(graph, line->guid);
        if (exit != NO_ID)
            depth[graph->snap->ports[exit].node] = 0;
        has_root |= exit != NO_ID;
    }
    if (!has_root)
        return NULL;
    graph_spread_distances(graph, depth);
    g_autofree uint32_t *hosts_at = g_new0(uint32_t, graph->n_switches);
    uint16_t leaves = 0;
    for (size_t s = 0; s < graph->n_switches; s++)
        if (depth[s] != UNREACHED && depth[s] > 0 &&
            (hosts_at[depth[s]] += graph->compute_hosts[s]) > hosts_at[leaves])
            leaves = depth[s];
    for (size_t s = 0; s < graph->n_switches; s++)
        if (depth[s] != UNREACHED)
            depth[s] = (uint16_t)(leaves - MIN(depth[s], leaves));
    return g_steal_pointer(&depth);
}
