/* Seeded fabrics for the tests of routing and planning, which can be broken and mended. */
#pragma once

#include "fabric/snapshot.h"

typedef struct {
    unsigned nodes[2], ports[2];
    bool is_cut;
    LinkUse use;
    LinkRate rate;
    uint8_t n_vls; /* 0 for the usual 8 */
} LayoutLink;

typedef struct {
    Guid guid;
    bool is_switch, is_off;
    unsigned n_ports;
    Lid lid;
    bool live;
} LayoutNode;

typedef struct {
    GRand *random;
    GArray *nodes, *links; /* the manager runs on the first host */
} Layout;

Layout *layout_new(uint32_t seed);
void layout_free(Layout *layout);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Layout, layout_free)

/* Each returns the new node's index. */
unsigned layout_add_switch(Layout *layout, unsigned n_hosts);
unsigned layout_add_host(Layout *layout, unsigned to_switch);
LayoutLink *layout_join(Layout *layout, unsigned a, unsigned b);

/* A whole three-level fat tree, cabled in no order. */
Layout *layout_fat_tree(uint32_t seed, unsigned radix, unsigned n_pods);
/* By the seed: a tree, directors or a random graph, with parallel, stray and slow links. */
Layout *layout_any(uint32_t seed);

/* Each switch is followed by its hosts, and z counts fastest. */
Layout *layout_torus(uint32_t seed, unsigned x, unsigned y, unsigned z, unsigned n_hosts);
Layout *layout_dragonfly(uint32_t seed, unsigned group_size, unsigned n_global, unsigned n_hosts);
/* By the seed: a torus, a dragonfly or a random graph of even degree, cabled in no order. */
Layout *layout_no_tree(uint32_t seed);

/* Turns every node on, and every link. */
void layout_mend(Layout *layout);
void layout_set_vls(Layout *layout, uint8_t n_vls);

static inline LayoutNode *layout_node(const Layout *layout, size_t index)
{
    return &g_array_index(layout->nodes, LayoutNode, index);
}

static inline LayoutLink *layout_link(const Layout *layout, size_t index)
{
    return &g_array_index(layout->links, LayoutLink, index);
}

unsigned layout_draw(Layout *layout, size_t below);
LayoutLink *layout_draw_trunk(Layout *layout);

/* Nodes come in another order each time, as they do in discovery. */
Snapshot *layout_snapshot(Layout *layout);
