#include "unit/layout.h"

Layout *layout_new(uint32_t seed)
{
    Layout *layout = g_new(Layout, 1);
    *layout = (Layout){g_rand_new_with_seed(seed), g_array_new(FALSE, FALSE, sizeof(LayoutNode)),
                       g_array_new(FALSE, FALSE, sizeof(LayoutLink))};
    return layout;
}

void layout_free(Layout *layout)
{
    g_rand_free(layout->random);
    g_array_unref(layout->nodes);
    g_array_unref(layout->links);
    g_free(layout);
}

unsigned layout_draw(Layout *layout, size_t below)
{
    return (unsigned)g_rand_int_range(layout->random, 0, (gint32)below);
}

static unsigned add_node(Layout *layout, bool is_switch)
{
    Guid guid = (Guid)g_rand_int(layout->random) << 32 | (layout->nodes->len + 1) << 4;
    LayoutNode node = {.guid = guid, .is_switch = is_switch};
    return g_array_append_val(layout->nodes, node)->len - 1;
}

LayoutLink *layout_join(Layout *layout, unsigned a, unsigned b)
{
    LayoutLink link = {.nodes = {a, b}, .rate = {4, EDR}};
    link.ports[0] = ++layout_node(layout, a)->n_ports;
    link.ports[1] = ++layout_node(layout, b)->n_ports;
    return layout_link(layout, g_array_append_val(layout->links, link)->len - 1);
}

unsigned layout_add_host(Layout *layout, unsigned to_switch)
{
    unsigned host = add_node(layout, false);
    layout_join(layout, host, to_switch);
    return host;
}

unsigned layout_add_switch(Layout *layout, unsigned n_hosts)
{
    unsigned added = add_node(layout, true);
    while (n_hosts--)
        layout_add_host(layout, added);
    return added;
}

static void add_row(Layout *layout, unsigned *row, unsigned count, unsigned n_hosts)
{
    for (unsigned i = 0; i < count; i++)
        row[i] = layout_add_switch(layout, n_hosts);
}

static void join_to_all(Layout *layout, unsigned one, const unsigned *row, unsigned count)
{
    for (unsigned i = 0, start = layout_draw(layout, count); i < count; i++)
        layout_join(layout, one, row[(start + i) % count]);
}

Layout *layout_fat_tree(uint32_t seed, unsigned radix, unsigned n_pods)
{
    Layout *layout = layout_new(seed);
    unsigned half = radix / 2;
    g_autofree unsigned *cores = g_new0(unsigned, half *half);
    g_autofree unsigned *middles = g_new0(unsigned, half);
    add_row(layout, cores, half * half, 0);
    for (unsigned pod = 0; pod < n_pods; pod++) {
        add_row(layout, middles, half, 0);
        for (unsigned i = 0; i < half; i++) {
            join_to_all(layout, layout_add_switch(layout, half), middles, half);
            join_to_all(layout, middles[i], cores + i * half, half);
        }
    }
    return layout;
}

/* Rows of switches, each joined to a few of the row above; sometimes with over 64 or 128 ports. */
static Layout *layers(uint32_t seed)
{
    enum { WIDEST = 8 };
    Layout *layout = layout_new(seed);
    unsigned above[WIDEST] = {0}, n_above = 1 + layout_draw(layout, 4);
    unsigned n_parallel = seed % 5 ? 1 : 1 + layout_draw(layout, 7);
    add_row(layout, above, n_above, layout_draw(layout, 2));
    for (unsigned left = 1 + layout_draw(layout, 3); left-- > 0;) {
        unsigned row[WIDEST] = {0}, count = 2 + layout_draw(layout, WIDEST - 1);
        add_row(layout, row, count, left ? 0 : 2 + layout_draw(layout, 5));
        for (unsigned i = 0; i < count * n_parallel; i++)
            for (unsigned n_up = 2 + layout_draw(layout, 2); n_up-- > 0;)
                layout_join(layout, row[i % count], above[layout_draw(layout, n_above)]);
        memcpy(above, row, sizeof above);
        n_above = count;
    }
    return layout;
}

static unsigned draw_switch(Layout *layout)
{
    for (;;) {
        unsigned node = layout_draw(layout, layout->nodes->len);
        if (layout_node(layout, node)->is_switch)
            return node;
    }
}

static Layout *random_graph(uint32_t seed)
{
    Layout *layout = layout_new(seed);
    layout_add_switch(layout, 1);
    for (unsigned left = 1 + layout_draw(layout, 30); left-- > 0;) {
        unsigned known = draw_switch(layout);
        layout_join(layout, known, layout_add_switch(layout, layout_draw(layout, 4)));
        layout_join(layout, draw_switch(layout), draw_switch(layout));
    }
    return layout;
}

Layout *layout_any(uint32_t seed)
{
    Layout *layout = seed % 3 == 0   ? layout_fat_tree(seed, 4 + seed / 3 % 3 * 2, 2 + seed / 9 % 4)
                     : seed % 3 == 1 ? layers(seed)
                                     : random_graph(seed);
    for (unsigned left = seed % 2 * layout_draw(layout, 4); left-- > 0;) {
        layout_join(layout, draw_switch(layout), draw_switch(layout));
        layout_add_host(layout, draw_switch(layout));
        layout_draw_trunk(layout)->rate = (LinkRate){1, QDR};
    }
    return layout;
}

Layout *layout_torus(uint32_t seed, unsigned x, unsigned y, unsigned z, unsigned n_hosts)
{
    Layout *layout = layout_new(seed);
    const unsigned sizes[] = {x, y, z}, strides[] = {y * z, z, 1};
    g_autofree unsigned *switches = g_new0(unsigned, x *y *z);
    add_row(layout, switches, x * y * z, n_hosts);
    for (size_t axis = 0; axis < 3; axis++) {
        for (unsigned i = 0; i < x * y * z; i++) {
            unsigned at = i / strides[axis] % sizes[axis], next = (at + 1) % sizes[axis];
            if (next || sizes[axis] > 2)
                layout_join(layout, switches[i], switches[i + (next - at) * strides[axis]]);
        }
    }
    return layout;
}

Layout *layout_dragonfly(uint32_t seed, unsigned group_size, unsigned n_global, unsigned n_hosts)
{
    Layout *layout = layout_new(seed);
    unsigned n_groups = group_size * n_global + 1;
    g_autofree unsigned *switches = g_new0(unsigned, n_groups *group_size);
    add_row(layout, switches, n_groups * group_size, n_hosts);
    for (unsigned i = 0; i < n_groups * group_size; i++)
        for (unsigned j = i - i % group_size; j < i; j++)
            layout_join(layout, switches[i], switches[j]);
    for (unsigned b = 0; b < n_groups; b++)
        for (unsigned a = 0; a < b; a++)
            layout_join(layout, switches[a * group_size + (b - 1) / n_global],
                        switches[b * group_size + a / n_global]);
    return layout;
}

static void swap_two_ports(Layout *layout)
{
    LayoutLink *a = layout_draw_trunk(layout);
    LayoutLink *b = layout_link(layout, layout_draw(layout, layout->links->len));
    for (size_t ends = 0; ends < 4; ends++) {
        unsigned *ours = &a->ports[ends / 2], *theirs = &b->ports[ends % 2], port = *ours;
        if (a->nodes[ends / 2] == b->nodes[ends % 2]) {
            *ours = *theirs;
            *theirs = port;
        }
    }
}

Layout *layout_no_tree(uint32_t seed)
{
    unsigned size = seed / 3;
    Layout *layout = seed % 3 == 0   ? layout_torus(seed, 3 + size % 5, 5, 1 + size % 2 * 2, 1)
                     : seed % 3 == 1 ? layout_dragonfly(seed, 3 + size % 2, 1 + size / 2 % 2, 2)
                                     : layout_torus(seed, 12 + size % 24, 1, 1, 2);
    for (unsigned left = seed % 3 == 2 ? layout->nodes->len / 2 : 0; left-- > 0;)
        layout_join(layout, draw_switch(layout), draw_switch(layout));
    for (unsigned left = 20 * layout->links->len; left-- > 0;)
        swap_two_ports(layout);
    return layout;
}

void layout_mend(Layout *layout)
{
    for (size_t i = 0; i < layout->nodes->len; i++)
        layout_node(layout, i)->is_off = false;
    for (size_t i = 0; i < layout->links->len; i++) {
        layout_link(layout, i)->is_cut = false;
        layout_link(layout, i)->use = LINK_IN_USE;
    }
}

void layout_set_vls(Layout *layout, uint8_t n_vls)
{
    for (size_t i = 0; i < layout->links->len; i++)
        layout_link(layout, i)->n_vls = n_vls;
}

LayoutLink *layout_draw_trunk(Layout *layout)
{
    for (;;) {
        LayoutLink *link = layout_link(layout, layout_draw(layout, layout->links->len));
        if (layout_node(layout, link->nodes[0])->is_switch)
            return link;
    }
}

static PortId draft_node(SnapshotDraft *draft, const LayoutNode *node)
{
    PortId port_0 =
        snapshot_draft_add(draft, &(Node){.guid = node->guid,
                                          .type = node->is_switch ? NODE_SWITCH : NODE_ADAPTER,
                                          .n_ports = (uint8_t)MAX(node->n_ports, 1),
                                          .lft_capacity = LID_FIRST_MULTICAST,
                                          .mft_capacity = 4,
                                          .description = "node"});
    Port *end_port = snapshot_draft_port(draft, port_0 + !node->is_switch);
    end_port->guid = node->guid + !node->is_switch;
    end_port->lid = node->lid;
    end_port->live = node->live;
    end_port->mtu = MTU_CODE_4096;
    end_port->highest_rate_code = RATE_CODE_HIGHEST;
    return port_0;
}

Snapshot *layout_snapshot(Layout *layout)
{
    size_t n_nodes = layout->nodes->len, start = layout_draw(layout, n_nodes), own = 0;
    SnapshotDraft *draft = snapshot_draft_new(0, 0);
    g_autofree PortId *port_0 = g_new0(PortId, n_nodes);
    for (size_t i = start; i < start + n_nodes; i++)
        if (!layout_node(layout, i % n_nodes)->is_off)
            port_0[i % n_nodes] = draft_node(draft, layout_node(layout, i % n_nodes));

    for (const LayoutLink *link = layout_link(layout, 0);
         link < layout_link(layout, layout->links->len); link++) {
        if (link->is_cut || layout_node(layout, link->nodes[0])->is_off ||
            layout_node(layout, link->nodes[1])->is_off)
            continue;
        for (size_t end = 0; end < 2; end++) {
            Port *port = snapshot_draft_port(draft, port_0[link->nodes[end]] + link->ports[end]);
            port->peer = port_0[link->nodes[!end]] + link->ports[!end];
            port->use = (uint8_t)link->use;
            port->rate = link->rate;
            port->n_vls = link->n_vls;
            port->mtu = MTU_CODE_4096;
        }
    }
    while (layout_node(layout, own)->is_switch)
        own++;
    return snapshot_seal(draft, port_0[own] + 1);
}
