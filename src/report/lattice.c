/* The opposite sides of a square run along one dimension, and so do two links that meet at a switch
 * although no links of their kinds ever span a square. */
#include "report/lattice.h"

#include <string.h>

enum { LONGEST_SIDE = UINT8_MAX };

typedef struct {
    const Neighbours *neighbours;
    uint32_t *leader; /* by link, a union-find forest of those that run along one dimension */
    GArray *corners;  /* pairs of links that span a square */
    bool *is_in_square;
} Finder;

static uint32_t leader_of(uint32_t *leader, uint32_t item)
{
    while (leader[item] != item)
        item = leader[item] = leader[leader[item]];
    return item;
}

static void unite(uint32_t *leader, uint32_t a, uint32_t b)
{
    a = leader_of(leader, a);
    leader[a] = leader_of(leader, b);
}

static uint32_t *forest_new(size_t n)
{
    uint32_t *leader = g_new0(uint32_t, n + 1);
    for (uint32_t i = 0; i <= n; i++)
        leader[i] = i;
    return leader;
}

static void close_squares(Finder *finder, NodeId s, uint32_t one, uint32_t other)
{
    const Neighbours *neighbours = finder->neighbours;
    NodeId a = neighbours->list[one], b = neighbours->list[other];
    if (a == b || neighbours_link(neighbours, a, b) != NO_ID)
        return;
    for_each_link (opposite, neighbours, b) {
        NodeId far = neighbours->list[opposite];
        if (far == s || neighbours_link(neighbours, a, far) == NO_ID ||
            neighbours_link(neighbours, s, far) != NO_ID)
            continue;
        unite(finder->leader, one, opposite);
        unite(finder->leader, one, neighbours_link(neighbours, a, s));
        finder->is_in_square[one] = true;
        g_array_append_vals(finder->corners, (uint32_t[]){one, other}, 2);
        return;
    }
}

static void join_straight_links(Finder *finder)
{
    const Neighbours *neighbours = finder->neighbours;
    size_t n_links = neighbours->first[neighbours->n_switches];
    g_autofree uint32_t *kind = g_new(uint32_t, n_links + 1);
    for (uint32_t link = 0; link < n_links; link++)
        kind[link] = leader_of(finder->leader, link);

    g_autoptr(GHashTable) crossing = g_hash_table_new(NULL, NULL);
    const uint32_t *ends = (const uint32_t *)finder->corners->data;
    for (size_t i = 0; i < finder->corners->len; i += 2)
        g_hash_table_add(crossing, GSIZE_TO_POINTER(kind[ends[i]] * n_links + kind[ends[i + 1]]));
    for (NodeId s = 0; s < neighbours->n_switches; s++)
        for_each_link (one, neighbours, s)
            for (uint32_t other = neighbours->first[s]; other < one; other++)
                if (finder->is_in_square[one] && finder->is_in_square[other] &&
                    !g_hash_table_contains(crossing,
                                           GSIZE_TO_POINTER(kind[one] * n_links + kind[other])))
                    unite(finder->leader, one, other);
}

/* Numbers the planes from `start` on, each after its neighbour, and returns the last. */
static NodeId number_planes(const Finder *finder, uint32_t *plane, NodeId start, unsigned *number)
{
    const Neighbours *neighbours = finder->neighbours;
    memset(number, 0, neighbours->n_switches * sizeof *number);
    NodeId last = start;
    for (NodeId next = start, count = 1; next != NO_ID && count <= LONGEST_SIDE; count++) {
        number[last = next] = count;
        next = NO_ID;
        for (NodeId s = 0; s < neighbours->n_switches && next == NO_ID; s++) {
            if (leader_of(plane, s) != last)
                continue;
            for_each_link (link, neighbours, s) {
                NodeId beyond = leader_of(plane, neighbours->list[link]);
                if (finder->is_in_square[link] && !number[beyond])
                    next = beyond;
            }
        }
    }
    return last;
}

/* Without one dimension's links, a lattice falls into the planes that they join. */
static void add_dimension(Lattice *lattice, const Finder *finder, uint32_t kind)
{
    const Neighbours *neighbours = finder->neighbours;
    g_autofree uint32_t *plane = forest_new(neighbours->n_switches);
    NodeId start = 0;
    for (NodeId s = 0; s < neighbours->n_switches; s++) {
        for_each_link (link, neighbours, s) {
            if (finder->is_in_square[link] && leader_of(finder->leader, link) != kind)
                unite(plane, start = s, neighbours->list[link]);
        }
    }
    /* The first walk finds an end, if the dimension has one. */
    g_autofree unsigned *number = g_new0(unsigned, neighbours->n_switches);
    NodeId end = number_planes(finder, plane, leader_of(plane, start), number);
    unsigned d = lattice->n_dimensions++;
    lattice->size[d] = number[number_planes(finder, plane, end, number)];
    for (NodeId s = 0; s < neighbours->n_switches; s++)
        lattice->at[s][d] = (uint8_t)(MAX(number[leader_of(plane, s)], 1) - 1);
}

bool lattice_find(Lattice *lattice, const Neighbours *neighbours)
{
    size_t n_switches = neighbours->n_switches, n_links = neighbours->first[n_switches];
    *lattice = (Lattice){.at = g_malloc0_n(n_switches + 1, sizeof *lattice->at)};
    if (neighbours->most > 3 * LATTICE_MOST_DIMENSIONS)
        return false;
    g_autofree uint32_t *leader = forest_new(n_links);
    g_autofree bool *is_in_square = g_new0(bool, n_links + 1);
    g_autoptr(GArray) corners = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    Finder finder = {neighbours, leader, corners, is_in_square};
    for (NodeId s = 0; s < n_switches; s++)
        for_each_link (one, neighbours, s)
            for_each_link (other, neighbours, s)
                close_squares(&finder, s, one, other);
    join_straight_links(&finder);

    uint64_t n_places = 1;
    for (uint32_t link = 0; link < n_links; link++) {
        if (!is_in_square[link] || leader_of(leader, link) != link)
            continue;
        if (lattice->n_dimensions == LATTICE_MOST_DIMENSIONS)
            return false;
        add_dimension(lattice, &finder, link);
        n_places *= lattice->size[lattice->n_dimensions - 1];
    }
    return lattice->n_dimensions >= 2 && 10 * n_places >= 9 * n_switches &&
           n_places <= 2 * n_switches;
}
