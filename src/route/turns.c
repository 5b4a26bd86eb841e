#include "route/turns.h"

void turns_init(Turns *turns, const Snapshot *snap, const Lanes *lanes)
{
    *turns = (Turns){.snap = snap,
                     .lanes = lanes,
                     .n_switches = snap->n_switches,
                     .n_lanes = lanes->n_lanes,
                     .bits_per_port = lanes->plan == LANES_TORUS ? TORUS_LANES : 1,
                     .first = g_new0(PortId, snap->n_switches + 1)};
    turns->n_words = port_set_size(snap) * turns->bits_per_port;
    for (size_t s = 0; s < snap->n_switches; s++)
        turns->first[s + 1] = turns->first[s] + snap->nodes[s].n_ports + 1;
    turns->n_channels = turns->first[snap->n_switches];
    turns->n_nodes = turns->n_channels * turns->n_lanes;
    turns->beyond = g_new(Switch, turns->n_channels + 1);
    turns->lanes_on = g_new(uint8_t, turns->n_channels + 1);
    for (size_t channel = 0; channel < turns->n_channels; channel++) {
        const Port *port = &snap->ports[channel];
        bool is_trunk = port->peer < turns->n_channels && port_carries(port);
        turns->beyond[channel] = is_trunk ? (Switch)port_peer(snap, port)->node : NO_SWITCH;
        turns->lanes_on[channel] = (uint8_t)lanes_on_link(lanes, port);
    }
    turns->taken = turns_new_sets(turns);
}

void turns_clear(Turns *turns)
{
    g_free(turns->first);
    g_free(turns->beyond);
    g_free(turns->lanes_on);
    g_free(turns->taken);
}

void turns_add_passage(const Turns *turns, uint64_t *taken, PortId in, PortId out, PortId next,
                       unsigned sl)
{
    const Port *ports = turns->snap->ports;
    size_t bit = (size_t)ports[next].number * turns->bits_per_port;
    if (turns->bits_per_port > 1)
        bit += lanes_lane(turns->lanes, turns->snap, &ports[ports[out].peer], &ports[next], sl);
    turns_add(taken, turns->n_words,
              (size_t)out * turns->n_lanes +
                  lanes_lane(turns->lanes, turns->snap, &ports[in], &ports[out], sl),
              bit);
}

static void add_tree_from(Turns *turns, const bool *on_tree, PortId in, PortId out)
{
    Switch s = turns->beyond[out];
    for (PortId next = turns->first[s]; next < turns->first[s + 1]; next++)
        if (on_tree[next] && next != turns->snap->ports[out].peer)
            turns_add_passage(turns, turns->taken, in, out, next, 0);
}

void turns_add_tree(Turns *turns, const uint8_t *tree_port)
{
    g_autofree bool *on_tree = g_new0(bool, turns->n_channels + 1);
    for (size_t s = 0; s < turns->n_switches; s++) {
        PortId up = turns->first[s] + tree_port[s];
        if (turns->beyond[up] != NO_SWITCH)
            on_tree[up] = on_tree[turns->snap->ports[up].peer] = true;
    }
    for (size_t s = 0; s < turns->n_switches; s++) {
        for (PortId out = turns->first[s]; out < turns->first[s + 1]; out++) {
            if (!on_tree[out])
                continue;
            add_tree_from(turns, on_tree, turns->first[s], out);
            for (PortId in = turns->first[s]; turns->n_lanes > 1 && in < turns->first[s + 1]; in++)
                if (on_tree[in] && in != out)
                    add_tree_from(turns, on_tree, in, out);
        }
    }
}

/* Lists the nodes that packets in this one go on to, and returns their count. */
static inline size_t successors(const Turns *turns, size_t node, uint32_t *list)
{
    unsigned port_shift = (unsigned)__builtin_ctz(turns->bits_per_port);
    PortId channel = (PortId)(node >> __builtin_ctz(turns->n_lanes));
    Switch next = turns->beyond[channel];
    if (next == NO_SWITCH)
        return 0;
    bool is_by_port = turns->lanes->plan == LANES_BY_PORT;
    PortId first = turns->first[next], end = turns->first[next + 1];
    size_t count = 0;
    for (size_t word = 0; word < turns->n_words; word++) {
        for (uint64_t bits = turns->taken[node * turns->n_words + word]; bits; bits &= bits - 1) {
            uint32_t bit = (uint32_t)word * 64 + (uint32_t)__builtin_ctzll(bits);
            if (first + (bit >> port_shift) < end)
                list[count++] = is_by_port ? (uint32_t)turns_node_after(turns, channel, first + bit)
                                           : (first << port_shift) + bit;
        }
    }
    return count;
}

/* Removes nodes that nothing feeds until none is left, or only cycles and what they feed. */
size_t turns_count_blocked(const Turns *turns)
{
    g_autofree uint16_t *n_feeders = g_new0(uint16_t, turns->n_nodes + 1);
    g_autofree uint32_t *unfed = g_new(uint32_t, turns->n_nodes + 1);
    uint32_t list[(UINT8_MAX + 1) * TORUS_LANES];
    size_t n_unfed = 0;
    for (size_t node = 0; node < turns->n_nodes; node++)
        for (size_t n = successors(turns, node, list); n-- > 0;)
            n_feeders[list[n]]++;
    for (uint32_t node = 0; node < turns->n_nodes; node++)
        if (!n_feeders[node])
            unfed[n_unfed++] = node;
    for (size_t i = 0; i < n_unfed; i++)
        for (size_t n = successors(turns, unfed[i], list); n-- > 0;)
            if (--n_feeders[list[n]] == 0)
                unfed[n_unfed++] = list[n];
    return turns->n_nodes - n_unfed;
}
