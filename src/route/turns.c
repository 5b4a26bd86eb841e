#include "route/turns.h"

void turns_init(Turns *turns, const Snapshot *snap)
{
    *turns = (Turns){.n_switches = snap->n_switches,
                     .n_words = 1,
                     .first = g_new0(PortId, snap->n_switches + 1)};
    for (size_t s = 0; s < snap->n_switches; s++) {
        turns->first[s + 1] = turns->first[s] + snap->nodes[s].n_ports + 1;
        while (turns->n_words * 64 <= snap->nodes[s].n_ports)
            turns->n_words *= 2;
    }
    turns->n_channels = turns->first[snap->n_switches];
    turns->beyond = g_new(Switch, turns->n_channels + 1);
    for (size_t channel = 0; channel < turns->n_channels; channel++) {
        const Port *port = &snap->ports[channel];
        bool is_trunk = port->peer < turns->n_channels && port_carries(port);
        turns->beyond[channel] = is_trunk ? (Switch)port_peer(snap, port)->node : NO_SWITCH;
    }
    turns->taken = turns_new_sets(turns);
}

void turns_clear(Turns *turns)
{
    g_free(turns->first);
    g_free(turns->beyond);
    g_free(turns->taken);
}

void turns_add_tree(Turns *turns, const Snapshot *snap, const uint8_t *tree_port)
{
    g_autofree bool *on_tree = g_new0(bool, turns->n_channels + 1);
    for (size_t s = 0; s < turns->n_switches; s++) {
        PortId up = turns->first[s] + tree_port[s];
        if (turns->beyond[up] != NO_SWITCH)
            on_tree[up] = on_tree[snap->ports[up].peer] = true;
    }
    for (size_t s = 0; s < turns->n_switches; s++)
        for (PortId in = turns->first[s]; in < turns->first[s + 1]; in++)
            for (PortId out = turns->first[s]; on_tree[in] && out < turns->first[s + 1]; out++)
                if (on_tree[out] && out != in)
                    turns_add(turns->taken, turns->n_words, snap->ports[in].peer,
                              out - turns->first[s]);
}

/* Lists the channels that packets on this one go on to, and returns their count. */
static inline size_t successors(const Turns *turns, PortId channel, PortId *list)
{
    Switch next = turns->beyond[channel];
    if (next == NO_SWITCH)
        return 0;
    size_t count = 0;
    for (size_t word = 0; word < turns->n_words; word++) {
        for (uint64_t bits = turns->taken[channel * turns->n_words + word]; bits;
             bits &= bits - 1) {
            list[count] = turns->first[next] + (PortId)(word * 64) + (PortId)__builtin_ctzll(bits);
            count += list[count] < turns->first[next + 1];
        }
    }
    return count;
}

/* Removes channels that nothing feeds until none is left, or only cycles and what they feed. */
size_t turns_count_blocked(const Turns *turns)
{
    g_autofree uint16_t *n_feeders = g_new0(uint16_t, turns->n_channels + 1);
    g_autofree PortId *unfed = g_new(PortId, turns->n_channels + 1);
    PortId list[UINT8_MAX + 2];
    size_t n_unfed = 0;
    for (PortId channel = 0; channel < turns->n_channels; channel++)
        for (size_t n = successors(turns, channel, list); n-- > 0;)
            n_feeders[list[n]]++;
    for (PortId channel = 0; channel < turns->n_channels; channel++)
        if (!n_feeders[channel])
            unfed[n_unfed++] = channel;
    for (size_t i = 0; i < n_unfed; i++)
        for (size_t n = successors(turns, unfed[i], list); n-- > 0;)
            if (--n_feeders[list[n]] == 0)
                unfed[n_unfed++] = list[n];
    return turns->n_channels - n_unfed;
}
