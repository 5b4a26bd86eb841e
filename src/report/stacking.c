#include "report/stacking.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "report/lattice.h"
#include "route/levels.h"

enum { MOST_UNSTACKED = 20, STACKS_IN_A_ROW = 10, WIDEST_ROW = 26, ORDERING_ROUNDS = 6 };

typedef struct {
    uint32_t n;
    Neighbours neighbours;
    uint16_t *level;
    uint32_t *name_rank; /* by switch */
    double *key;         /* by switch; what `sort` goes by */
    NodeId *order;
    Stacked *stacked;
} Stacker;

static int compare_labels(const void *a, const void *b, void *labels)
{
    return strverscmp(((GStrv)labels)[*(const NodeId *)a], ((GStrv)labels)[*(const NodeId *)b]);
}

static int compare_keys(const void *a, const void *b, void *data)
{
    const Stacker *stacker = data;
    NodeId x = *(const NodeId *)a, y = *(const NodeId *)b;
    if (stacker->level[x] != stacker->level[y])
        return stacker->level[y] - stacker->level[x];
    if (stacker->key[x] != stacker->key[y])
        return stacker->key[x] < stacker->key[y] ? -1 : 1;
    return (int)stacker->name_rank[x] - (int)stacker->name_rank[y];
}

/* By level from the top, then key, then name. Each key becomes the switch's new place. */
static void sort(Stacker *stacker)
{
    qsort_r(stacker->order, stacker->n, sizeof(NodeId), compare_keys, stacker);
    for (uint32_t i = 0; i < stacker->n; i++)
        stacker->key[stacker->order[i]] = i;
}

/* Keys in the order of a flood over levels 0 and 1, which keeps each pod together. */
static void flood(Stacker *stacker)
{
    const Neighbours *neighbours = &stacker->neighbours;
    g_autofree NodeId *queue = g_new(NodeId, stacker->n);
    g_autofree bool *is_seen = g_new0(bool, stacker->n);
    for (uint32_t i = 0, head = 0, tail = 0; i < stacker->n; i++) {
        NodeId start = stacker->order[i];
        if (!is_seen[start] && stacker->level[start] == 0)
            is_seen[queue[tail++] = start] = true;
        for (; head < tail; head++) {
            stacker->key[queue[head]] = head;
            for_each_link (link, neighbours, queue[head]) {
                NodeId next = neighbours->list[link];
                if (!is_seen[next] && stacker->level[next] <= 1)
                    is_seen[queue[tail++] = next] = true;
            }
        }
    }
    sort(stacker);
}

/* A leaf is known by the switches above it, and any other switch by those below. */
static bool is_telling(const Stacker *stacker, NodeId s, NodeId neighbour)
{
    return stacker->level[neighbour] == (stacker->level[s] ? stacker->level[s] - 1 : 1);
}

static void move_to_neighbours(Stacker *stacker, unsigned level)
{
    const Neighbours *neighbours = &stacker->neighbours;
    for (NodeId s = 0; s < stacker->n; s++) {
        double sum = 0, count = 0;
        for_each_link (link, neighbours, s) {
            if (stacker->level[s] == level && is_telling(stacker, s, neighbours->list[link])) {
                sum += stacker->key[neighbours->list[link]];
                count++;
            }
        }
        if (count)
            stacker->key[s] = sum / count;
    }
    sort(stacker);
}

/* Moves the switches that are cabled like order[first] up behind it, and returns where they end. */
static uint32_t gather_alike(Stacker *stacker, uint32_t first, uint32_t end)
{
    const Neighbours *neighbours = &stacker->neighbours;
    NodeId *order = stacker->order, model = order[first];
    g_autofree bool *is_models = g_new0(bool, stacker->n);
    g_autofree NodeId *others = g_new(NodeId, end - first);
    unsigned n_models = 0, n_others = 0;
    for_each_link (link, neighbours, model)
        n_models += is_models[neighbours->list[link]] =
            is_telling(stacker, model, neighbours->list[link]);

    for (uint32_t i = ++first; i < end; i++) {
        unsigned n_shared = 0, n_own = 0;
        for_each_link (link, neighbours, order[i]) {
            n_shared += is_models[neighbours->list[link]];
            n_own += is_telling(stacker, model, neighbours->list[link]);
        }
        if (2 * n_shared > MIN(n_models, n_own))
            order[first++] = order[i];
        else
            others[n_others++] = order[i];
    }
    memcpy(order + first, others, n_others * sizeof *others);
    return first;
}

/* Returns the next free column. */
static unsigned cut_evenly(Stacker *stacker, const NodeId *switches, uint32_t count,
                           uint32_t tallest, Stacked from)
{
    uint32_t n_stacks = (count - 1) / tallest + 1;
    for (uint32_t i = 0; i < count; i++)
        stacker->stacked[switches[i]] =
            (Stacked){from.row, from.column + i * n_stacks / count, switches[i]};
    return from.column + n_stacks;
}

/* A row in which too few switches are alike is cut as it stands. In one that is too wide to read,
 * neighbouring groups share a stack. */
static void cut_row(Stacker *stacker, uint32_t first, uint32_t end, unsigned row)
{
    uint32_t count = end - first, at = first;
    uint32_t tallest = count <= MOST_UNSTACKED ? 1 : (count - 1) / STACKS_IN_A_ROW + 1;
    g_autofree NodeId *as_it_stands = g_memdup2(stacker->order + first, count * sizeof(NodeId));
    unsigned column = 0;
    while (at < end && column < 3 * sqrt(count)) {
        uint32_t next = gather_alike(stacker, at, end);
        qsort_r(stacker->order + at, next - at, sizeof(NodeId), compare_keys, stacker);
        column = cut_evenly(stacker, stacker->order + at, next - at, tallest,
                            (Stacked){row, column, NO_ID});
        at = next;
    }
    if (at < end)
        column = cut_evenly(stacker, as_it_stands, count, tallest, (Stacked){row, 0, NO_ID});
    for (uint32_t i = 0; i < count; i++)
        stacker->stacked[as_it_stands[i]].column /= (column - 1) / WIDEST_ROW + 1;
}

static void stack_tree(Stacker *stacker)
{
    flood(stacker);
    for (unsigned round = 0; round < ORDERING_ROUNDS; round++) {
        move_to_neighbours(stacker, 1);
        move_to_neighbours(stacker, 0);
    }
    move_to_neighbours(stacker, 1);
    /* From here on names decide, which a lost trunk does not change. */
    for (NodeId s = 0; s < stacker->n; s++)
        stacker->key[s] = stacker->level[s] > 1 ? 0 : stacker->key[s];
    sort(stacker);
    memset(stacker->key, 0, stacker->n * sizeof *stacker->key);

    for (uint32_t first = 0, end = 0, row = 0; first < stacker->n; first = end, row++) {
        while (end < stacker->n &&
               stacker->level[stacker->order[end]] == stacker->level[stacker->order[first]])
            end++;
        cut_row(stacker, first, end, row);
    }
}

static bool is_tree(const Stacker *stacker)
{
    enum { MOST_LEVELS = 8 };
    const Neighbours *neighbours = &stacker->neighbours;
    size_t n_between_levels = 0;
    for (NodeId s = 0; s < stacker->n; s++) {
        if (stacker->level[s] >= MOST_LEVELS)
            return false;
        for_each_link (link, neighbours, s)
            n_between_levels += stacker->level[s] != stacker->level[neighbours->list[link]];
    }
    return 5 * n_between_levels >= 2 * neighbours->first[stacker->n];
}

/* The longest dimension runs across and the next down; the third is what a stack holds. */
static void stack_lattice(Stacker *stacker, Lattice *lattice)
{
    uint32_t extent[3] = {1, 1, 1};
    g_autofree uint32_t(*at)[3] = g_malloc0_n(stacker->n, sizeof *at);
    for (unsigned n_placed = 0; n_placed < lattice->n_dimensions; n_placed++) {
        unsigned d = 0, axis = n_placed % 3;
        for (unsigned other = 1; other < lattice->n_dimensions; other++)
            d = lattice->size[other] > lattice->size[d] ? other : d;
        /* Back and forth, so that a ring of four, which looks like two dimensions, stays a ring. */
        for (NodeId s = 0; s < stacker->n; s++)
            at[s][axis] = lattice->at[s][d] * extent[axis] +
                          (lattice->at[s][d] % 2 ? extent[axis] - 1 - at[s][axis] : at[s][axis]);
        extent[axis] *= lattice->size[d];
        lattice->size[d] = 0;
    }
    for (NodeId s = 0; s < stacker->n; s++) {
        stacker->stacked[s] = (Stacked){at[s][1], at[s][0], s};
        stacker->key[s] = at[s][2];
    }
}

/* Takes, for as long as there is one, the neighbour that is cabled to most of the group. That finds
 * a dragonfly's groups. */
static void grow_group(Stacker *stacker, NodeId s, unsigned column, uint32_t most, uint32_t *ties)
{
    const Neighbours *neighbours = &stacker->neighbours;
    NodeId founder = s;
    for (uint32_t size = 1; s != NO_ID; size++) {
        stacker->stacked[s] = (Stacked){0, column, s};
        for_each_link (link, neighbours, s)
            ties[neighbours->list[link]]++;
        unsigned best = 0;
        s = NO_ID;
        for_each_link (link, neighbours, founder) {
            NodeId next = neighbours->list[link];
            if (size == most || stacker->stacked[next].node != NO_ID || 2 * ties[next] <= size)
                continue;
            unsigned score = ties[next];
            for_each_link (onward, neighbours, next)
                score += size == 1 && ties[neighbours->list[onward]];
            if (score > best) {
                best = score;
                s = next;
            }
        }
    }
}

static void stack_ring(Stacker *stacker)
{
    g_autofree uint32_t *ties = g_new(uint32_t, stacker->n);
    unsigned n_groups = 0;
    for (NodeId s = 0; s < stacker->n; s++)
        stacker->stacked[s].node = NO_ID;
    for (uint32_t i = 0; i < stacker->n; i++) {
        if (stacker->stacked[stacker->order[i]].node != NO_ID)
            continue;
        memset(ties, 0, stacker->n * sizeof *ties);
        grow_group(stacker, stacker->order[i], n_groups++,
                   stacker->n <= MOST_UNSTACKED ? 1 : stacker->n, ties);
    }
    /* No real groups: neighbouring small ones share a stack. */
    unsigned most = (unsigned)MAX(MOST_UNSTACKED, sqrt(stacker->n));
    for (NodeId s = 0; n_groups > most && stacker->n < 4 * n_groups && s < stacker->n; s++)
        stacker->stacked[s].column = stacker->stacked[s].column * most / n_groups;
}

static uint16_t *find_levels(const Plan *plan)
{
    g_auto(Graph) graph = {0};
    graph_init(&graph, plan->snap, plan->routing);
    uint16_t *level = levels_find(&graph);
    for (NodeId s = 0; s < graph.n_switches; s++)
        level[s] = level[s] == UNREACHED ? 0 : level[s];
    return level;
}

static MapKind choose_stacks(Stacker *stacker)
{
    if (is_tree(stacker)) {
        stack_tree(stacker);
        return MAP_ROWS;
    }

    Lattice lattice;
    bool is_lattice = lattice_find(&lattice, &stacker->neighbours);
    if (is_lattice)
        stack_lattice(stacker, &lattice);
    else
        stack_ring(stacker);
    g_free(lattice.at);
    return is_lattice ? MAP_GRID : MAP_RING;
}

static int compare_stacked(const void *a, const void *b, void *data)
{
    const Stacker *stacker = data;
    const Stacked *x = a, *y = b;
    if (x->row != y->row || x->column != y->column)
        return x->row != y->row ? (int)x->row - (int)y->row : (int)x->column - (int)y->column;
    return compare_keys(&x->node, &y->node, (Stacker *)stacker);
}

MapKind stacking_find(Stacked *stacked, const Plan *plan, GStrv labels)
{
    uint32_t n = plan->snap->n_switches;
    if (!n)
        return MAP_ROWS;
    g_autofree uint16_t *level = find_levels(plan);
    g_autofree uint32_t *name_rank = g_new(uint32_t, n);
    g_autofree NodeId *order = g_new(NodeId, n);
    g_autofree double *key = g_new0(double, n);
    for (NodeId s = 0; s < n; s++)
        order[s] = s;
    qsort_r(order, n, sizeof *order, compare_labels, labels);
    for (uint32_t i = 0; i < n; i++)
        name_rank[order[i]] = i;

    Stacker stacker = {n, {0}, level, name_rank, key, order, stacked};
    neighbours_init(&stacker.neighbours, plan->snap);
    MapKind kind = choose_stacks(&stacker);
    neighbours_clear(&stacker.neighbours);
    memset(level, 0, n * sizeof *level);
    qsort_r(stacked, n, sizeof *stacked, compare_stacked, &stacker);
    return kind;
}
