/* A buffer is a trunk's direction and one of its VLs, and a turn makes one buffer wait for another.
 */
#include "report/credit_loop.h"

#include <string.h>

#include "report/trace.h"

enum { MOST_STARTS = 64 };

/* From a channel to a port of the switch beyond, on one SL. */
typedef struct {
    uint16_t vls; /* on which packets come */
    Lid lid;      /* of the last packet that added one */
} Turn;

typedef struct {
    const Plan *plan;
    const LoopTraffic *traffic;
    Graph graph;
    Trace trace;
    size_t *first_turn; /* by channel; one more marks the end */
    Turn *turns[N_SERVICE_LEVELS];
    uint16_t *first_vls[N_SERVICE_LEVELS]; /* by channel: those of the switch's own packets and its
                                              hosts' */
    uint16_t *vls;                         /* by switch: on which this column's packets leave it */
} Finder;

typedef struct {
    uint32_t buffer;
    Lid lid;
} Awaited;

/* As a set, which is empty if the packet is dropped. */
static uint16_t vl_between(const Finder *finder, PortId in, PortId out, unsigned sl)
{
    const Port *ports = finder->plan->snap->ports;
    unsigned vl =
        finder->traffic->vls ? vl_dump_lane(finder->traffic->vls, &ports[in], &ports[out], sl) : 0;
    return (uint16_t)(vl == VL_THAT_DROPS ? 0 : 1U << vl);
}

static void begin_sl(Finder *finder, unsigned sl)
{
    const Graph *graph = &finder->graph;
    const Snapshot *snap = graph->snap;
    finder->turns[sl] = g_new0(Turn, finder->first_turn[graph->n_channels] + 1);
    finder->first_vls[sl] = g_new0(uint16_t, graph->n_channels + 1);
    for (PortId in = 0; in < graph->n_channels; in++) {
        const Port *port = &snap->ports[in], *far = port_peer(snap, port);
        if (port->number == 0 ? !finder->traffic->with_switches : !far || port_on_switch(snap, far))
            continue;
        for_each_trunk (out, graph, port->node)
            finder->first_vls[sl][out] |= vl_between(finder, in, out, sl);
    }
}

static uint16_t sls_from(const Finder *finder, size_t s, size_t lid)
{
    const PathSls *path_sls = finder->traffic->path_sls;
    uint16_t sls = path_sls ? path_sls_from(path_sls, (NodeId)s, (Lid)lid) : 0;
    return (uint16_t)(sls ?: 1U << finder->traffic->sl);
}

static void add_turns(Finder *finder, size_t lid, unsigned sl)
{
    const Column *column = &finder->trace.column;
    const Graph *graph = &finder->graph;
    if (!finder->turns[sl])
        begin_sl(finder, sl);
    for (size_t i = 1; i < column->n_settled; i++) {
        size_t s = column->order[i];
        finder->vls[s] =
            sls_from(finder, s, lid) >> sl & 1 ? finder->first_vls[sl][column->out[s]] : 0;
    }
    for (size_t i = column->n_settled; i-- > 1;) {
        size_t s = column->order[i], next = graph->peer[column->out[s]];
        if (!finder->vls[s] || column->depth[s] < 2)
            continue;
        PortId channel = column->out[s], onward = column->out[next];
        Turn *turn = &finder->turns[sl][finder->first_turn[channel] + onward - graph->first[next]];
        if (finder->vls[s] & ~turn->vls)
            *turn = (Turn){turn->vls | finder->vls[s], (Lid)lid};
        finder->vls[next] |= vl_between(finder, channel_reverse(graph, channel), onward, sl);
    }
}

static void add_every_turn(Finder *finder)
{
    const Routing *routing = finder->plan->routing;
    for (size_t lid = 0; lid < routing->n_lids; lid++) {
        if (lid % LFT_BLOCK_SIZE == 0)
            routing_gather(routing, lid / LFT_BLOCK_SIZE, finder->trace.entries);
        if (routing->exits[lid].at == NO_SWITCH ||
            (routing->exits[lid].port == 0 && !finder->traffic->with_switches))
            continue;
        trace_follow(&finder->trace, lid, routing->exits[lid]);
        unsigned sls = 1U << finder->traffic->sl;
        for (size_t s = 0; finder->traffic->path_sls && s < routing->n_switches; s++)
            sls |= sls_from(finder, s, lid);
        for (; sls; sls &= sls - 1)
            add_turns(finder, lid, (unsigned)__builtin_ctz(sls));
    }
}

enum { MOST_WAITS = N_SERVICE_LEVELS * (MAX_PORT_NUMBER + 1) };

static size_t list_waits(const Finder *finder, uint32_t buffer, Awaited *waits)
{
    const Graph *graph = &finder->graph;
    PortId channel = buffer / N_VLS;
    size_t first = finder->first_turn[channel], n_ports = finder->first_turn[channel + 1] - first;
    size_t count = 0;
    for (unsigned sl = 0; sl < N_SERVICE_LEVELS; sl++) {
        for (size_t port = 0; finder->turns[sl] && port < n_ports; port++) {
            Turn turn = finder->turns[sl][first + port];
            PortId onward = graph->first[graph->peer[channel]] + (PortId)port;
            uint16_t vl = turn.vls >> buffer % N_VLS & 1
                              ? vl_between(finder, channel_reverse(graph, channel), onward, sl)
                              : 0;
            if (vl)
                waits[count++] = (Awaited){onward * N_VLS + (uint32_t)__builtin_ctz(vl), turn.lid};
        }
    }
    return count;
}

/* Takes away the buffers that nothing waits for, until only loops and what they wait for are left.
 * Returns, by buffer, how many still wait for it. */
static uint32_t *count_waiters(const Finder *finder, uint32_t n_buffers)
{
    uint32_t *n_waiters = g_new0(uint32_t, n_buffers + 1), n_free = 0;
    g_autofree uint32_t *free_ones = g_new(uint32_t, n_buffers + 1);
    Awaited waits[MOST_WAITS];
    for (uint32_t buffer = 0; buffer < n_buffers; buffer++)
        for (size_t n = list_waits(finder, buffer, waits); n-- > 0;)
            n_waiters[waits[n].buffer]++;
    for (uint32_t buffer = 0; buffer < n_buffers; buffer++)
        if (!n_waiters[buffer])
            free_ones[n_free++] = buffer;
    for (size_t i = 0; i < n_free; i++)
        for (size_t n = list_waits(finder, free_ones[i], waits); n-- > 0;)
            if (--n_waiters[waits[n].buffer] == 0)
                free_ones[n_free++] = waits[n].buffer;
    return n_waiters;
}

/* Searches breadth first for the way back to `start`, and puts it in `loop` if that is shorter. */
static void close_loop(const Finder *finder, uint32_t start, Awaited *came_by, uint32_t *queue,
                       GArray *loop)
{
    Awaited waits[MOST_WAITS];
    size_t n_queued = 0;
    queue[n_queued++] = start;
    for (size_t i = 0; i < n_queued && came_by[start].lid == LID_NONE; i++) {
        for (size_t n = list_waits(finder, queue[i], waits); n-- > 0;) {
            if (came_by[waits[n].buffer].lid != LID_NONE)
                continue;
            came_by[waits[n].buffer] = (Awaited){queue[i], waits[n].lid};
            queue[n_queued++] = waits[n].buffer;
        }
    }
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(LoopStep));
    for (uint32_t at = start; at != start || !found->len; at = came_by[at].buffer) {
        LoopStep step = {came_by[at].buffer / N_VLS, came_by[at].buffer % N_VLS, came_by[at].lid};
        g_array_prepend_val(found, step);
    }
    if (!loop->len || found->len < loop->len)
        g_array_append_vals(g_array_set_size(loop, 0), found->data, found->len);
    for (size_t i = 0; i < n_queued; i++)
        came_by[queue[i]].lid = LID_NONE;
}

/* Every buffer that is left has a waiter that is left, so going from waiter to waiter for long
 * enough ends on a loop. */
static GArray *find_short_loop(const Finder *finder)
{
    uint32_t n_buffers = finder->graph.n_channels * N_VLS;
    g_autofree uint32_t *n_waiters = count_waiters(finder, n_buffers);
    g_autofree uint32_t *waiter = g_new0(uint32_t, n_buffers + 1);
    g_autofree uint32_t *left = g_new(uint32_t, n_buffers + 1);
    Awaited waits[MOST_WAITS];
    size_t n_left = 0;
    for (uint32_t buffer = 0; buffer < n_buffers; buffer++) {
        if (!n_waiters[buffer])
            continue;
        left[n_left++] = buffer;
        for (size_t n = list_waits(finder, buffer, waits); n-- > 0;)
            waiter[waits[n].buffer] = buffer;
    }

    GArray *loop = g_array_new(FALSE, FALSE, sizeof(LoopStep));
    g_autofree Awaited *came_by = g_new0(Awaited, n_buffers + 1);
    g_autofree uint32_t *queue = g_new(uint32_t, n_buffers + 1);
    for (size_t i = 0; i < MIN(n_left, MOST_STARTS); i++) {
        uint32_t start = left[i * n_left / MIN(n_left, MOST_STARTS)];
        for (size_t step = 0; step < n_left; step++)
            start = waiter[start];
        close_loop(finder, start, came_by, queue, loop);
    }
    return loop;
}

GArray *credit_loop_find(const Plan *plan, const LoopTraffic *traffic)
{
    Finder finder = {.plan = plan, .traffic = traffic};
    const Graph *graph = &finder.graph;
    graph_init(&finder.graph, plan->snap, plan->routing);
    trace_init(&finder.trace, graph);
    g_autofree uint16_t *vls = finder.vls = g_new(uint16_t, graph->n_switches + 1);
    g_autofree size_t *first_turn = finder.first_turn = g_new0(size_t, graph->n_channels + 1);
    for (PortId channel = 0; channel < graph->n_channels; channel++) {
        Switch next = graph->peer[channel];
        first_turn[channel + 1] =
            first_turn[channel] + (next == NO_SWITCH ? 0 : plan->snap->nodes[next].n_ports + 1U);
    }
    add_every_turn(&finder);
    GArray *loop = find_short_loop(&finder);
    for (unsigned sl = 0; sl < N_SERVICE_LEVELS; sl++) {
        g_free(finder.turns[sl]);
        g_free(finder.first_vls[sl]);
    }
    trace_clear(&finder.trace);
    graph_clear(&finder.graph);
    return loop;
}
