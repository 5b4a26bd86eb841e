/* Working trunks, right last hops and no cycle of turns together prove delivery, because a packet
 * that went round for ever would make such a cycle. */
#include "route/verify.h"

#include <string.h>

#include "base/error.h"
#include "base/thread.h"
#include "route/turns.h"

/* Past one changed entry in this many, checking them all is quicker. */
enum { SHARE_OF_ENTRIES = 128, ALWAYS_QUICK = 20000 };

struct Proof {
    Routing *routing;
    Turns turns;
    bool *is_served; /* by switch */
};

typedef struct {
    Block *entries;
    uint64_t *taken;
    uint16_t *seen; /* by port: the SLs that have come in by it, for the LID in seen_for */
    Lid *seen_for;
    uint64_t first_fault; /* LID, then switch */
} Worker;

typedef struct {
    const Proof *proof;
    Worker *workers;
} Verifier;

void proof_free(Proof *proof)
{
    routing_unref(proof->routing);
    turns_clear(&proof->turns);
    g_free(proof->is_served);
    g_free(proof);
}

static Proof *proof_new(Routing *routing, const Snapshot *snap)
{
    Proof *proof = g_new(Proof, 1);
    *proof = (Proof){routing_ref(routing), .is_served = g_new0(bool, snap->n_switches + 1)};
    turns_init(&proof->turns, snap, &routing->lanes);
    for (size_t s = 0; s < snap->n_switches; s++)
        proof->is_served[s] = node_port(snap, &snap->nodes[s], 0)->served;
    return proof;
}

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

static inline Switch beyond_port(const Switch *beyond, size_t n_channels, size_t port)
{
    return port < n_channels ? beyond[port] : NO_SWITCH;
}

/* For an entry that leads to no other switch. */
static inline bool ends_rightly(Exit exit, size_t s, size_t port)
{
    return port == exit.port && (exit.at == s || exit.at == NO_SWITCH);
}

static inline __attribute__((always_inline)) void
check_switch(const Proof *proof, Worker *worker, size_t s, size_t first, size_t n_words)
{
    const Turns *turns = &proof->turns;
    const Exit *exits = proof->routing->exits + first;
    const Switch *beyond = turns->beyond + turns->first[s];
    const Block *entries = worker->entries;
    size_t n_channels = turns->first[s + 1] - turns->first[s];
    uint64_t *taken = worker->taken + turns->first[s] * n_words;
#pragma GCC unroll 8
    for (size_t lane = 0; lane < LFT_BLOCK_SIZE; lane++) {
        size_t port = entries[s][lane], next = beyond_port(beyond, n_channels, port);
        if (G_LIKELY(next != NO_SWITCH))
            turns_add(taken, n_words, port, entries[next][lane]);
        else if (!ends_rightly(exits[lane], s, port))
            worker->first_fault = MIN(worker->first_fault, (first + lane) << 16 | s);
    }
}

/* NO_ID unless the entry leads over a trunk. */
static inline PortId trunk_of(const Turns *turns, size_t s, size_t port)
{
    return beyond_port(turns->beyond + turns->first[s], turns->first[s + 1] - turns->first[s],
                       port) != NO_SWITCH
               ? turns->first[s] + (PortId)port
               : NO_ID;
}

/* Lanes by port depend on two channels, so the first three of each route show every turn. */
static inline void add_first_turns(const Turns *turns, Worker *worker, PortId first, size_t lane)
{
    Switch s = turns->beyond[first];
    PortId second = trunk_of(turns, s, worker->entries[s][lane]);
    if (second == NO_ID)
        return;
    turns_add(worker->taken, turns->n_words, (size_t)first * turns->n_lanes,
              worker->entries[s][lane]);
    turns_add(worker->taken, turns->n_words, turns_node_after(turns, first, second),
              worker->entries[turns->beyond[second]][lane]);
}

/* A torus's lanes depend on the source too, so each route is followed until it ends, or
 * enters a port as another of its SL has. */
static void add_all_turns(const Proof *proof, Worker *worker, size_t source, PortId out, size_t lid)
{
    const Turns *turns = &proof->turns;
    Switch to = proof->routing->exits[lid].at;
    unsigned sl = to == NO_SWITCH ? 0 : lanes_sl_between(turns->lanes, (NodeId)source, to, 0);
    PortId in = turns->first[source];
    for (;;) {
        Switch s = turns->beyond[out];
        PortId next = trunk_of(turns, s, worker->entries[s][lid % LFT_BLOCK_SIZE]);
        if (next == NO_ID)
            return;
        turns_add_passage(turns, worker->taken, in, out, next, sl);
        in = turns->snap->ports[out].peer;
        out = next;
        uint16_t *seen = &worker->seen[in];
        if (worker->seen_for[in] != lid)
            *seen = 0;
        worker->seen_for[in] = (Lid)lid;
        if (*seen >> sl & 1)
            return;
        *seen |= (uint16_t)(1U << sl);
    }
}

static void check_column_on_lanes(const Proof *proof, Worker *worker, size_t lid)
{
    const Turns *turns = &proof->turns;
    size_t lane = lid % LFT_BLOCK_SIZE;
    for (size_t s = 0; s < turns->n_switches; s++) {
        PortId out = trunk_of(turns, s, worker->entries[s][lane]);
        if (!proof->is_served[s])
            continue;
        if (out != NO_ID && turns->lanes->plan == LANES_BY_PORT)
            add_first_turns(turns, worker, out, lane);
        else if (out != NO_ID)
            add_all_turns(proof, worker, s, out, lid);
        else if (!ends_rightly(proof->routing->exits[lid], s, worker->entries[s][lane]))
            worker->first_fault = MIN(worker->first_fault, lid << 16 | s);
    }
}

static void check_block(void *data, size_t block, unsigned worker_number)
{
    const Verifier *verifier = data;
    const Proof *proof = verifier->proof;
    Worker *worker = &verifier->workers[worker_number];
    routing_gather(proof->routing, block, worker->entries);
    bool is_flat = proof->turns.lanes->plan == LANES_FLAT;
    for (size_t lane = 0; !is_flat && lane < LFT_BLOCK_SIZE; lane++)
        check_column_on_lanes(proof, worker, block * LFT_BLOCK_SIZE + lane);
    for (size_t s = 0; is_flat && s < proof->turns.n_switches; s++) {
        if (!proof->is_served[s])
            continue;
        if (proof->turns.n_words == 1)
            check_switch(proof, worker, s, block * LFT_BLOCK_SIZE, 1);
        else
            check_switch(proof, worker, s, block * LFT_BLOCK_SIZE, proof->turns.n_words);
    }
}

static bool check_every_entry(Proof *proof, const Snapshot *snap, unsigned n_threads,
                              GError **error)
{
    Turns *turns = &proof->turns;
    g_autofree Worker *workers = g_new(Worker, n_threads);
    for (Worker *worker = workers; worker < workers + n_threads; worker++)
        *worker = (Worker){g_new(Block, snap->n_switches + 1), turns_new_sets(turns),
                           g_new0(uint16_t, turns->n_channels), g_new0(Lid, turns->n_channels),
                           UINT64_MAX};
    parallel_for(n_threads, proof->routing->n_lids / LFT_BLOCK_SIZE, check_block,
                 &(Verifier){proof, workers});

    uint64_t first_fault = UINT64_MAX;
    memset(turns->taken, 0, turns_set_bytes(turns));
    for (Worker *worker = workers; worker < workers + n_threads; worker++) {
        for (size_t i = 0; i < turns->n_nodes * turns->n_words; i++)
            turns->taken[i] |= worker->taken[i];
        first_fault = MIN(first_fault, worker->first_fault);
        g_free(worker->entries);
        g_free(worker->taken);
        g_free(worker->seen);
        g_free(worker->seen_for);
    }
    if (first_fault == UINT64_MAX)
        return true;
    size_t lid = first_fault >> 16, s = (Switch)first_fault;
    g_autofree char *port = name_port(snap->nodes[s].description, snap->nodes[s].guid,
                                      routing_row(proof->routing, s)[lid]);
    return error_set(error, ERR_INVALID, "packets for LID %zu are lost at %s", lid, port);
}

static bool check_entry(Proof *proof, size_t s, size_t lid)
{
    Turns *turns = &proof->turns;
    size_t port = routing_row(proof->routing, s)[lid];
    Switch next =
        beyond_port(turns->beyond + turns->first[s], turns->first[s + 1] - turns->first[s], port);
    if (next == NO_SWITCH)
        return ends_rightly(proof->routing->exits[lid], s, port);
    turns_add(turns->taken, turns->n_words, turns->first[s] + port,
              routing_row(proof->routing, next)[lid]);
    return true;
}

/* A changed entry makes new turns for the neighbours that feed it too. */
static bool check_changed_entry(Proof *proof, size_t s, size_t lid)
{
    const Turns *turns = &proof->turns;
    bool is_sound = check_entry(proof, s, lid);
    for (PortId channel = turns->first[s]; channel < turns->first[s + 1]; channel++)
        if (turns->beyond[channel] != NO_SWITCH)
            is_sound &= check_entry(proof, turns->beyond[channel], lid);
    return is_sound;
}

/* *budget is the number of changed entries that are still worth checking one by one. */
static bool check_changed_table(Proof *proof, const Proof *earlier, size_t s, size_t *budget)
{
    const Turns *turns = &proof->turns;
    const uint8_t *now = routing_row(proof->routing, s), *before = routing_row(earlier->routing, s);
    bool is_recabled =
        memcmp(turns->beyond + turns->first[s], earlier->turns.beyond + turns->first[s],
               (turns->first[s + 1] - turns->first[s]) * sizeof(Switch)) != 0;
    bool is_sound = true;
    for (size_t lid = 0; is_recabled && lid < proof->routing->n_lids; lid++)
        is_sound &= check_entry(proof, s, lid);
    for (size_t first = 0; now != before && first < proof->routing->n_lids; first += LFT_BLOCK_SIZE)
        for (uint64_t lanes = block_difference(now + first, before + first); lanes && is_sound;
             lanes &= lanes - 1)
            is_sound =
                --*budget && check_changed_entry(proof, s, first + (size_t)__builtin_ctzll(lanes));
    return is_sound;
}

static bool is_comparable(const Proof *proof, const Proof *earlier)
{
    size_t n_switches = proof->turns.n_switches;
    return earlier && proof->turns.n_lanes == 1 && earlier->turns.n_lanes == 1 &&
           earlier->turns.n_switches == n_switches &&
           memcmp(earlier->turns.first, proof->turns.first, (n_switches + 1) * sizeof(PortId)) ==
               0 &&
           memcmp(earlier->is_served, proof->is_served, n_switches) == 0 &&
           routing_has_same_exits(proof->routing, earlier->routing);
}

/* The earlier turns stay, even those that no entry takes now. That can only make a cycle where
 * there is none, and any failure here leads to the full check. */
static bool check_differences(Proof *proof, const Proof *earlier)
{
    Turns *turns = &proof->turns;
    size_t bytes = turns_set_bytes(turns);
    size_t budget = turns->n_switches * proof->routing->n_lids / SHARE_OF_ENTRIES + ALWAYS_QUICK;
    memcpy(turns->taken, earlier->turns.taken, bytes);
    for (size_t channel = 0; channel < turns->n_channels; channel++)
        if (turns->beyond[channel] != earlier->turns.beyond[channel])
            memset(turns->taken + channel * turns->n_words, 0,
                   turns->n_words * sizeof *turns->taken);
    g_autofree uint64_t *inherited = g_memdup2(turns->taken, bytes);

    for (size_t s = 0; s < turns->n_switches; s++)
        if (proof->is_served[s] && !check_changed_table(proof, earlier, s, &budget))
            return false;
    turns_add_tree(turns, proof->routing->tree_port);
    return !bytes || memcmp(inherited, turns->taken, bytes) == 0 || turns_count_blocked(turns) == 0;
}

static bool check_everything(Proof *proof, const Snapshot *snap, unsigned n_threads, GError **error)
{
    if (!check_every_entry(proof, snap, n_threads, error))
        return false;
    turns_add_tree(&proof->turns, proof->routing->tree_port);
    size_t n_blocked = turns_count_blocked(&proof->turns);
    return !n_blocked ||
           error_set(error, ERR_INVALID, "a credit loop can block %zu channels", n_blocked);
}

Proof *routing_verify(Routing *routing, const Snapshot *snap, const Addresses *addresses,
                      const Proof *earlier, unsigned n_threads, GError **error)
{
    if (!check_exits(routing, snap, addresses, error))
        return NULL;
    g_autoptr(Proof) proof = proof_new(routing, snap);
    bool is_sound = (is_comparable(proof, earlier) && check_differences(proof, earlier)) ||
                    check_everything(proof, snap, n_threads, error);
    return is_sound ? g_steal_pointer(&proof) : NULL;
}

uint64_t *proof_copy_turns(const Proof *proof)
{
    const Turns *turns = &proof->turns;
    return turns->bits_per_port == 1 ? g_memdup2(turns->taken, turns_set_bytes(turns)) : NULL;
}
