#include "route/fill.h"

#include <string.h>

#include "base/thread.h"

/* Inlined with a constant n_words, which for switches of up to 63 ports removes every loop. */
#define KERNEL static inline __attribute__((always_inline))

typedef struct {
    Routing *routing;
    const Hops *hops;
    const Backbones *backbones;
    Table *const *homes;
    const OldTable *installed;
    uint64_t *open;
    /* By LID, the destination switch and the apex, with hops->stride, an empty set, for none. */
    uint16_t *target, *aim;
    GArray *apexes;
    uint64_t *sets; /* each worker's share of these two is for its Row */
    uint8_t *soles;
} Filler;

/* What each worker knows of the switch that it is filling. A `sole` port is as sole_port gives it.
 */
typedef struct {
    const Filler *filler;
    Switch s;
    uint8_t *entries;
    uint64_t *allowed; /* by destination switch */
    uint8_t *sole;
    uint8_t *sole_to_apex;  /* by apex: of the ports that climb to it */
    const PortId *backbone; /* by LID: its channel down from this level; NULL at a leaf */
    unsigned last_rotated;
    uint32_t n_aimed[UINT8_MAX + 1]; /* among ports that climb to the same apex */
} Row;

KERNEL bool has(const uint64_t *set, size_t n_words, size_t port)
{
    return port < n_words * 64 && set[n_words == 1 ? 0 : port / 64] >> port % 64 & 1;
}

/* The only port of the set, LFT_DROP if it is empty, and 0 if there are several. */
KERNEL uint8_t sole_port(const uint64_t *set, size_t n_words)
{
    uint8_t port = LFT_DROP;
    for (size_t word = 0; word < n_words; word++) {
        if (!set[word])
            continue;
        bool is_alone = (port == LFT_DROP) & !(set[word] & (set[word] - 1));
        port = (uint8_t)((word * 64 + (size_t)__builtin_ctzll(set[word])) * is_alone);
    }
    return port;
}

KERNEL unsigned next_in_rotation(const uint64_t *set, size_t n_words, unsigned last)
{
    size_t word = n_words == 1 ? 0 : last / 64;
    uint64_t later = set[word] & ~UINT64_C(1) << last % 64;
    if (n_words == 1)
        later = later ? later : set[0];
    while (n_words > 1 && !later) {
        word = (word + 1) % n_words;
        later = set[word];
    }
    return (unsigned)word * 64 + (unsigned)__builtin_ctzll(later);
}

/* For an apex that several ports climb to; LFT_DROP if none of them is allowed. */
static uint8_t least_aimed_at(Row *row, const uint64_t *allowed, size_t apex, size_t n_words)
{
    const Graph *graph = row->filler->hops->graph;
    uint8_t best = LFT_DROP;
    uint32_t least = UINT32_MAX;
    for (size_t word = 0; word < n_words; word++) {
        for (uint64_t bits = allowed[word] & row->allowed[apex * n_words + word]; bits;
             bits &= bits - 1) {
            uint8_t port = (uint8_t)(word * 64 + (size_t)__builtin_ctzll(bits));
            uint32_t use = (row->n_aimed[port] + 1) * graph->slowness[graph->first[row->s] + port];
            if (use < least) {
                least = use;
                best = port;
            }
        }
    }
    row->n_aimed[best]++;
    return best;
}

/* Chooses for the given lanes of a block, and returns those that were left to rotation. What the
 * loop reads is copied out first, since a store of a byte could alias any of it. */
KERNEL uint64_t choose(Row *row, size_t first, uint64_t lanes, size_t n_words)
{
    const uint16_t *target = row->filler->target + first, *aim = row->filler->aim + first;
    const uint8_t *sole = row->sole, *sole_to_apex = row->sole_to_apex;
    const uint64_t *sets = row->allowed;
    const PortId *backbone = row->backbone, port_0 = row->filler->hops->graph->first[row->s];
    uint8_t *entries = row->entries + first;
    unsigned last_rotated = row->last_rotated;
    uint64_t open = 0;
    for (; lanes; lanes &= lanes - 1) {
        size_t lane = (size_t)__builtin_ctzll(lanes);
        if ((entries[lane] = sole[target[lane]]))
            continue;
        const uint64_t *allowed = sets + target[lane] * n_words;
        size_t port = sole_to_apex[aim[lane]];
        if (port == 0)
            port = least_aimed_at(row, allowed, aim[lane], n_words);
        if (port == LFT_DROP && backbone)
            port = backbone[first + lane] - port_0;
        if (!has(allowed, n_words, port)) {
            port = last_rotated = next_in_rotation(allowed, n_words, last_rotated);
            open |= lanes & -lanes;
        }
        entries[lane] = (uint8_t)port;
    }
    row->last_rotated = last_rotated;
    return open;
}

/* Copies a block from an old table, and returns the lanes whose port is not allowed now. */
KERNEL uint64_t keep_block(Row *row, const uint8_t *old, size_t first, size_t n_words)
{
    const uint16_t *target = row->filler->target + first;
    uint64_t kept = 0;
    memcpy(row->entries + first, old + first, LFT_BLOCK_SIZE);
#pragma GCC unroll 16
    for (size_t lane = LFT_BLOCK_SIZE; lane-- > 0;)
        kept = kept << 1 | has(row->allowed + target[lane] * n_words, n_words, old[first + lane]);
    return ~kept;
}

KERNEL uint64_t keep_lanes(Row *row, const uint8_t *old, size_t first, uint64_t lanes,
                           size_t n_words)
{
    for (uint64_t rest = lanes; rest; rest &= rest - 1) {
        size_t lid = first + (size_t)__builtin_ctzll(rest);
        if (has(row->allowed + row->filler->target[lid] * n_words, n_words, old[lid])) {
            row->entries[lid] = old[lid];
            lanes ^= rest & -rest;
        }
    }
    return lanes;
}

KERNEL void find_sole_ports(Row *row, size_t n_words)
{
    const Filler *filler = row->filler;
    size_t none = filler->hops->stride;
    const uint64_t *allowed = row->allowed;
    uint8_t *sole = row->sole;
    for (size_t to = 0; to < none; to++)
        sole[to] = sole_port(allowed + to * n_words, n_words);
    for (size_t i = 0; i < filler->apexes->len; i++) {
        Switch apex = g_array_index(filler->apexes, Switch, i);
        row->sole_to_apex[apex] =
            hops_way(filler->hops, row->s, apex) == WAY_UP ? sole[apex] : LFT_DROP;
    }
    memset(row->allowed + none * n_words, 0, n_words * sizeof *allowed);
    sole[none] = row->sole_to_apex[none] = LFT_DROP;
}

KERNEL void fill_blocks(Row *row, size_t n_words)
{
    const Filler *filler = row->filler;
    find_sole_ports(row, n_words);
    const Table *home = filler->homes[row->s];
    OldTable installed = filler->installed ? filler->installed[row->s] : (OldTable){0};
    size_t n_blocks = filler->routing->n_lids / LFT_BLOCK_SIZE;
    for (size_t block = 0; block < n_blocks; block++) {
        size_t first = block * LFT_BLOCK_SIZE;
        uint64_t lanes = UINT64_MAX;
        if (home && first < home->length)
            lanes = keep_block(row, home->entries, first, n_words);
        if (first < installed.length)
            lanes = keep_lanes(row, installed.entries, first, lanes, n_words);
        filler->open[row->s * n_blocks + block] = choose(row, first, lanes, n_words);
    }
}

static void fill_row(void *data, size_t s, unsigned worker)
{
    const Filler *filler = data;
    const Hops *hops = filler->hops;
    if (!graph_serves(hops->graph, s)) {
        filler->routing->tables[s] = table_new_dropping(filler->routing->n_lids);
        return;
    }
    filler->routing->tables[s] = table_new(filler->routing->n_lids);
    size_t n_words = port_set_words(hops->graph, s), level = hops->shape->level[s];
    size_t n_sets = hops->stride + 1;
    Row row = {.filler = filler,
               .s = (Switch)s,
               .entries = routing_row(filler->routing, s),
               .allowed = filler->sets + worker * n_sets * MAX_SET_WORDS,
               .sole = filler->soles + worker * n_sets * 2,
               .sole_to_apex = filler->soles + worker * n_sets * 2 + n_sets,
               .last_rotated = (unsigned)s % 61};
    hops_allowed_sets(hops, row.s, row.allowed);
    if (level > 0 && level <= MAX_BACKBONE_HOPS)
        row.backbone = filler->backbones->down + (level - 1) * filler->backbones->n_lids;
    if (n_words == 1)
        fill_blocks(&row, 1);
    else if (n_words == 2)
        fill_blocks(&row, 2);
    else
        fill_blocks(&row, n_words);
}

static void index_lids(Filler *filler)
{
    uint16_t none = (uint16_t)filler->hops->stride;
    g_autofree bool *listed = g_new0(bool, filler->routing->n_switches);
    for (uint32_t lid = 0; lid < filler->routing->n_lids; lid++) {
        Switch apex = filler->backbones->apex[lid];
        filler->target[lid] = MIN(filler->routing->exits[lid].at, none);
        filler->aim[lid] = MIN(apex, none);
        if (apex != NO_SWITCH && !listed[apex]) {
            listed[apex] = true;
            g_array_append_val(filler->apexes, apex);
        }
    }
}

uint64_t *fill_tables(Routing *routing, const Hops *hops, const Backbones *backbones,
                      Table *const *homes, const OldTable *installed)
{
    size_t n_sets = (hops->stride + 1) * hops->machine.n_threads;
    uint64_t *open = g_new0(uint64_t, (size_t)routing->n_switches * routing->n_lids / 64);
    g_autofree uint16_t *target = g_new(uint16_t, routing->n_lids);
    g_autofree uint16_t *aim = g_new(uint16_t, routing->n_lids);
    g_autoptr(GArray) apexes = g_array_new(FALSE, FALSE, sizeof(Switch));
    g_autofree uint64_t *sets = g_new(uint64_t, n_sets * MAX_SET_WORDS);
    g_autofree uint8_t *soles = g_new(uint8_t, n_sets * 2);
    Filler filler = {routing, hops, backbones, homes, installed, open,
                     target,  aim,  apexes,    sets,  soles};
    index_lids(&filler);
    parallel_for(hops->machine.n_threads, routing->n_switches, fill_row, &filler);

    for (uint32_t lid = 0; lid < routing->n_lids; lid++)
        if (routing->exits[lid].at != NO_SWITCH)
            routing_row(routing, routing->exits[lid].at)[lid] = routing->exits[lid].port;
    return open;
}
