#include "route/waits.h"

#include <string.h>

/* Ranks lie far apart, so that buffers can be moved in between without moving others. */
#define RANK_GAP (UINT64_C(1) << 36)

void waits_init(Waits *waits, const Graph *graph, const Lanes *lanes)
{
    *waits = (Waits){.graph = graph,
                     .n_lanes = lanes->n_lanes,
                     .n_buffers = (size_t)graph->n_channels * lanes->n_lanes,
                     .n_words = port_set_size(graph->snap),
                     .lanes_on = g_new(uint8_t, graph->n_channels),
                     .arrives_at = g_new0(uint8_t, graph->n_channels),
                     .patience = SIZE_MAX,
                     .effort = INT64_MAX};
    waits->taken = g_new0(uint64_t, waits->n_buffers * waits->n_words);
    waits->refused = g_new0(uint64_t, waits->n_buffers * waits->n_words);
    waits->seen = g_new0(uint32_t, waits->n_buffers);
    waits->found = g_new(Buffer, waits->n_buffers);
    for (PortId channel = 0; channel < graph->n_channels; channel++) {
        waits->lanes_on[channel] = (uint8_t)lanes_on_link(lanes, &graph->snap->ports[channel]);
        if (graph->peer[channel] != NO_SWITCH)
            waits->arrives_at[channel] =
                channel_port(graph, graph->peer[channel], channel_reverse(graph, channel));
    }
    for (unsigned count = 1; count <= MAX_LANES; count++)
        for (unsigned port = 0; port <= UINT8_MAX; port++)
            waits->lane_for[count][port] = (uint8_t)lane_of_transit(count, port);
}

void waits_clear(Waits *waits)
{
    g_free(waits->lanes_on);
    g_free(waits->arrives_at);
    g_free(waits->taken);
    g_free(waits->refused);
    g_free(waits->rank);
    g_free(waits->seen);
    g_free(waits->found);
    *waits = (Waits){0};
}

static inline size_t awaited_by(const Waits *waits, Buffer buffer, Buffer *list)
{
    PortId channel = buffer >> __builtin_ctz(waits->n_lanes);
    Switch next = waits->graph->peer[channel];
    size_t count = 0;
    for (size_t word = 0; next != NO_SWITCH && word < waits->n_words; word++) {
        PortId first = waits->graph->first[next] + (PortId)word * 64;
        for (uint64_t bits = waits->taken[buffer * waits->n_words + word]; bits; bits &= bits - 1) {
            PortId out = first + (PortId)__builtin_ctzll(bits);
            if (out < waits->graph->first[next + 1])
                list[count++] = waits_next_buffer(waits, channel, out);
        }
    }
    return count;
}

void waits_take_turns(Waits *waits, const uint64_t *turns)
{
    memcpy(waits->taken, turns, waits->n_buffers * waits->n_words * sizeof *turns);
}

static void rank_in_order(Waits *waits, const Buffer *order)
{
    waits->rank = g_renew(uint64_t, waits->rank, waits->n_buffers + 1);
    for (size_t i = 0; i < waits->n_buffers; i++)
        waits->rank[order[i]] = i * RANK_GAP;
}

bool waits_rank(Waits *waits)
{
    g_autofree uint16_t *n_waiting = g_new0(uint16_t, waits->n_buffers);
    Buffer list[UINT8_MAX + 1], *order = waits->found;
    size_t n_ordered = 0;
    for (Buffer buffer = 0; buffer < waits->n_buffers; buffer++)
        for (size_t n = awaited_by(waits, buffer, list); n-- > 0;)
            n_waiting[list[n]]++;
    for (Buffer buffer = 0; buffer < waits->n_buffers; buffer++)
        if (!n_waiting[buffer])
            order[n_ordered++] = buffer;
    for (size_t i = 0; i < n_ordered; i++)
        for (size_t n = awaited_by(waits, order[i], list); n-- > 0;)
            if (--n_waiting[list[n]] == 0)
                order[n_ordered++] = list[n];
    if (n_ordered == waits->n_buffers)
        rank_in_order(waits, order);
    return n_ordered == waits->n_buffers;
}

static int compare_ranks(const void *a, const void *b, void *ranks)
{
    uint64_t x = ((uint64_t *)ranks)[*(const Buffer *)a],
             y = ((uint64_t *)ranks)[*(const Buffer *)b];
    return (x > y) - (x < y);
}

static void sort_found(Waits *waits, size_t count)
{
    g_qsort_with_data(waits->found, (int)count, sizeof(Buffer), compare_ranks, waits->rank);
}

static void spread_ranks(Waits *waits)
{
    for (Buffer buffer = 0; buffer < waits->n_buffers; buffer++)
        waits->found[buffer] = buffer;
    sort_found(waits, waits->n_buffers);
    rank_in_order(waits, waits->found);
}

void waits_rank_by(Waits *waits, const uint32_t *keys)
{
    waits->rank = g_renew(uint64_t, waits->rank, waits->n_buffers + 1);
    for (Buffer buffer = 0; buffer < waits->n_buffers; buffer++)
        waits->rank[buffer] = (uint64_t)keys[buffer] << 32 | buffer;
    spread_ranks(waits);
}

/* Lists in `found` what `start` leads to among the ranks up to that of `goal`, and lowers *above to
 * the first rank that it leads to beyond. Returns 0 on reaching the goal, or on giving up. */
static size_t search(Waits *waits, Buffer start, Buffer goal, uint64_t *above)
{
    Buffer list[UINT8_MAX + 1];
    size_t n_found = 0;
    uint32_t mark = ++waits->n_searches;
    waits->seen[waits->found[n_found++] = start] = mark;
    for (size_t i = 0; i < n_found; i++) {
        size_t n = awaited_by(waits, waits->found[i], list);
        waits->effort -= (int64_t)n + 1;
        if (n && (n_found > waits->patience || waits->effort < 0))
            return 0;
        while (n-- > 0) {
            if (list[n] == goal)
                return 0;
            if (waits->rank[list[n]] > waits->rank[goal])
                *above = MIN(*above, waits->rank[list[n]]);
            else if (waits->seen[list[n]] != mark)
                waits->seen[waits->found[n_found++] = list[n]] = mark;
        }
    }
    return n_found;
}

/* Moves `to`, and all that must follow it, to just above `from`. */
static bool lift_above(Waits *waits, Buffer from, Buffer to)
{
    for (;;) {
        uint64_t rank = waits->rank[from], above = rank + RANK_GAP;
        size_t count = search(waits, to, from, &above);
        if (!count)
            return false;
        uint64_t step = (above - rank) / (count + 1);
        if (!step) {
            spread_ranks(waits);
            continue;
        }
        sort_found(waits, count);
        for (size_t i = 0; i < count; i++)
            waits->rank[waits->found[i]] = rank += step;
        return true;
    }
}

bool waits_admit_new(Waits *waits, Buffer from, unsigned port)
{
    uint64_t bit = UINT64_C(1) << port % 64;
    if (!waits->rank && !waits_rank(waits))
        g_assert_not_reached();
    PortId channel = from / waits->n_lanes;
    Buffer to =
        waits_next_buffer(waits, channel, waits->graph->first[waits->graph->peer[channel]] + port);
    uint64_t *refused = waits_word(waits, waits->refused, from, port);
    if (waits->rank[to] <= waits->rank[from] && (*refused & bit || !lift_above(waits, from, to))) {
        *refused |= bit;
        return false;
    }
    *waits_word(waits, waits->taken, from, port) |= bit;
    return true;
}
