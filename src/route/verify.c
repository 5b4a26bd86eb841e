/* Working trunks, right last hops and no cycle of turns together prove delivery, because a packet
 * that went round for ever would make such a cycle. */
#include "route/verify.h"

#include <string.h>

#include "base/error.h"
#include "base/thread.h"

typedef struct {
    Block *entries;
    uint64_t *turns;      /* by outgoing port of a switch: the set of ports taken at the next one */
    uint64_t first_fault; /* LID, then switch */
} Worker;

typedef struct {
    const Routing *routing;
    const Snapshot *snap;
    Switch (*beyond)[UINT8_MAX + 1]; /* by switch and table entry: the next switch, if any */
    size_t n_channels, n_words;
    Worker *workers;
} Verifier;

static bool check_exits(const Routing *routing, const Snapshot *snap, const Addresses *addresses,
                        GError **error)
{
    for (uint32_t lid = 0; lid < MAX(routing->n_lids, addresses->top + 1U); lid++) {
        const Port *owner = port_with_lid(addresses, snap, (Lid)lid);
        const Port *real = owner ? port_exit(snap, owner) : NULL;
        Exit exit = lid < routing->n_lids ? routing->exits[lid] : (Exit){NO_SWITCH, LFT_DROP};
        if (real && (exit.at != real->node || exit.port != real->number))
            return error_set(error, ERR_INVALID, "LID %u is not routed to its port", lid);
        if (!owner && exit.at != NO_SWITCH &&
            port_carries(node_port(snap, &snap->nodes[exit.at], exit.port)))
            return error_set(error, ERR_INVALID, "LID %u is routed to another's port", lid);
    }
    return true;
}

static void map_trunks(Verifier *verifier)
{
    const Snapshot *snap = verifier->snap;
    memset(verifier->beyond, 0xFF, snap->n_switches * sizeof *verifier->beyond);
    for (size_t s = 0; s < snap->n_switches; s++) {
        verifier->n_channels += snap->nodes[s].n_ports + 1U;
        while (verifier->n_words * 64 <= snap->nodes[s].n_ports)
            verifier->n_words *= 2;
        for_each_port (port, snap, &snap->nodes[s]) {
            if (port_carries(port) && port_on_switch(snap, port_peer(snap, port)))
                verifier->beyond[s][port->number] = (Switch)port_peer(snap, port)->node;
        }
    }
}

/* A port past the end of the set is a fault that its own switch's check reports. */
static inline void add_turn(uint64_t *turns, size_t n_words, size_t channel, size_t next_port)
{
    turns[channel * n_words + (next_port / 64 & (n_words - 1))] |= UINT64_C(1) << next_port % 64;
}

static void note_fault(Worker *worker, size_t lid, size_t s)
{
    worker->first_fault = MIN(worker->first_fault, lid << 16 | s);
}

static inline __attribute__((always_inline)) void
check_switch(const Verifier *verifier, Worker *worker, size_t s, size_t first, size_t n_words)
{
    const Exit *exits = verifier->routing->exits + first;
    const Switch *beyond = verifier->beyond[s];
    const Block *entries = worker->entries;
    uint64_t *turns = worker->turns + verifier->snap->nodes[s].port_0 * n_words;
#pragma GCC unroll 8
    for (size_t lane = 0; lane < LFT_BLOCK_SIZE; lane++) {
        size_t port = entries[s][lane];
        if (G_LIKELY(beyond[port] != NO_SWITCH))
            add_turn(turns, n_words, port, entries[beyond[port]][lane]);
        else if (port != exits[lane].port || (exits[lane].at != s && exits[lane].at != NO_SWITCH))
            note_fault(worker, first + lane, s);
    }
}

static void check_block(void *data, size_t block, unsigned worker_number)
{
    const Verifier *verifier = data;
    const Snapshot *snap = verifier->snap;
    Worker *worker = &verifier->workers[worker_number];
    routing_gather(verifier->routing, block, worker->entries);
    for (size_t s = 0; s < snap->n_switches; s++) {
        if (!node_port(snap, &snap->nodes[s], 0)->served)
            continue;
        if (verifier->n_words == 1)
            check_switch(verifier, worker, s, block * LFT_BLOCK_SIZE, 1);
        else
            check_switch(verifier, worker, s, block * LFT_BLOCK_SIZE, verifier->n_words);
    }
}

static bool on_tree(const Verifier *verifier, const Port *port)
{
    const Port *far = port_peer(verifier->snap, port);
    const uint8_t *tree_port = verifier->routing->tree_port;
    return verifier->beyond[port->node][port->number] != NO_SWITCH &&
           (tree_port[port->node] == port->number || tree_port[far->node] == far->number);
}

/* A packet may enter a tree anywhere, so each pair of its links at a switch is a turn. */
static void add_multicast_turns(const Verifier *verifier, const Node *node, uint64_t *turns)
{
    const Port *links[MAX_PORT_NUMBER];
    size_t count = 0;
    for_each_port (port, verifier->snap, node) {
        if (on_tree(verifier, port))
            links[count++] = port;
    }
    for (size_t in = 0; in < count; in++)
        for (size_t out = 0; out < count; out++)
            if (in != out)
                add_turn(turns, verifier->n_words, links[in]->peer, links[out]->number);
}

/* Lists the channels that packets on this one go on to, and returns their count. */
static size_t successors(const Verifier *verifier, const uint64_t *turns, PortId channel,
                         PortId *list)
{
    const Port *port = &verifier->snap->ports[channel];
    Switch next = verifier->beyond[port->node][port->number];
    if (next == NO_SWITCH)
        return 0;
    size_t count = 0;
    const Node *node = &verifier->snap->nodes[next];
    for (size_t word = 0; word < verifier->n_words; word++) {
        for (uint64_t bits = turns[channel * verifier->n_words + word]; bits; bits &= bits - 1) {
            PortId number = (PortId)(word * 64) + (PortId)__builtin_ctzll(bits);
            if (number <= node->n_ports)
                list[count++] = node->port_0 + number;
        }
    }
    return count;
}

/* Removes channels that nothing feeds until none is left, or only cycles and what they feed. */
static bool check_acyclic(const Verifier *verifier, const uint64_t *turns, GError **error)
{
    g_autofree uint16_t *n_feeders = g_new0(uint16_t, verifier->n_channels);
    g_autofree PortId *unfed = g_new(PortId, verifier->n_channels);
    PortId list[MAX_PORT_NUMBER + 1];
    size_t n_unfed = 0;
    for (PortId channel = 0; channel < verifier->n_channels; channel++)
        for (size_t n = successors(verifier, turns, channel, list); n-- > 0;)
            n_feeders[list[n]]++;
    for (PortId channel = 0; channel < verifier->n_channels; channel++)
        if (!n_feeders[channel])
            unfed[n_unfed++] = channel;
    for (size_t i = 0; i < n_unfed; i++)
        for (size_t n = successors(verifier, turns, unfed[i], list); n-- > 0;)
            if (--n_feeders[list[n]] == 0)
                unfed[n_unfed++] = list[n];

    if (n_unfed == verifier->n_channels)
        return true;
    return error_set(error, ERR_INVALID, "a credit loop can block %zu channels",
                     verifier->n_channels - n_unfed);
}

static bool check_all(Verifier *verifier, unsigned n_threads, GError **error)
{
    const Snapshot *snap = verifier->snap;
    Worker *total = verifier->workers;
    parallel_for(n_threads, verifier->routing->n_lids / LFT_BLOCK_SIZE, check_block, verifier);
    for (const Worker *part = total + 1; part < total + n_threads; part++) {
        for (size_t i = 0; i < verifier->n_channels * verifier->n_words; i++)
            total->turns[i] |= part->turns[i];
        total->first_fault = MIN(total->first_fault, part->first_fault);
    }
    if (total->first_fault != UINT64_MAX) {
        size_t lid = total->first_fault >> 16, s = (Switch)total->first_fault;
        g_autofree char *port = name_port(snap->nodes[s].description, snap->nodes[s].guid,
                                          routing_row(verifier->routing, s)[lid]);
        return error_set(error, ERR_INVALID, "packets for LID %zu are lost at %s", lid, port);
    }
    for (size_t s = 0; s < snap->n_switches; s++)
        add_multicast_turns(verifier, &snap->nodes[s], total->turns);
    return check_acyclic(verifier, total->turns, error);
}

bool routing_verify(const Routing *routing, const Snapshot *snap, const Addresses *addresses,
                    unsigned n_threads, GError **error)
{
    if (!check_exits(routing, snap, addresses, error))
        return false;
    if (!snap->n_switches)
        return true;

    g_autofree Worker *workers = g_new(Worker, n_threads);
    g_autofree void *beyond = g_malloc_n(snap->n_switches, (UINT8_MAX + 1) * sizeof(Switch));
    Verifier verifier = {routing, snap, beyond, .n_words = 1, .workers = workers};
    map_trunks(&verifier);
    for (Worker *worker = workers; worker < workers + n_threads; worker++)
        *worker = (Worker){g_new(Block, snap->n_switches),
                           g_new0(uint64_t, verifier.n_channels * verifier.n_words), UINT64_MAX};

    bool sound = check_all(&verifier, n_threads, error);
    for (Worker *worker = workers; worker < workers + n_threads; worker++) {
        g_free(worker->entries);
        g_free(worker->turns);
    }
    return sound;
}
