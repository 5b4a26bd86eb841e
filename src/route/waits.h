/* Which buffers wait for which, kept free of cycles while routes are added. A buffer is one lane of
 * one channel. Each has a rank, and every wait rises in rank, so most new ones need no search. */
#pragma once

#include "route/graph.h"

typedef uint32_t Buffer;

typedef struct {
    const Graph *graph;
    unsigned n_lanes;
    size_t n_buffers, n_words; /* a set of ports takes n_words */
    uint8_t *lanes_on;         /* by channel */
    uint8_t *arrives_at;       /* by channel: the far port's number */
    uint8_t lane_for[MAX_LANES + 1][UINT8_MAX + 1];
    uint64_t *taken, *refused; /* by buffer: sets of the next switch's ports */
    uint64_t *rank;            /* by buffer; NULL until the first new wait */
    size_t patience;           /* the buffers that one search may visit before it refuses */
    int64_t effort;            /* and all searches together */
    uint32_t *seen, n_searches;
    Buffer *found;
} Waits;

/* With no wait yet, and no limit to searches. The plan is flat or by port. */
void waits_init(Waits *waits, const Graph *graph, const Lanes *lanes);
void waits_clear(Waits *waits);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Waits, waits_clear)

/* Starts from a verified routing's `turns`. */
void waits_take_turns(Waits *waits, const uint64_t *turns);
/* Ranks what has been put in `taken` directly; false if that has a cycle. */
bool waits_rank(Waits *waits);
/* Ranks by a guess, while there is no wait yet: keys, by buffer, should mostly rise along paths. */
void waits_rank_by(Waits *waits, const uint32_t *keys);

static inline Buffer waits_first_buffer(const Waits *waits, PortId channel)
{
    return channel * waits->n_lanes;
}

/* The buffer of `out` that a packet takes after the channel `in`. */
static inline Buffer waits_next_buffer(const Waits *waits, PortId in, PortId out)
{
    return out * waits->n_lanes + waits->lane_for[waits->lanes_on[out]][waits->arrives_at[in]];
}

static inline uint64_t *waits_word(const Waits *waits, uint64_t *sets, Buffer from, unsigned port)
{
    return sets + from * waits->n_words + port / 64;
}

bool waits_admit_new(Waits *waits, Buffer from, unsigned port);

/* Lets packets in a buffer go on by a port of the next switch, unless that closes a cycle. */
static inline bool waits_admit(Waits *waits, Buffer from, unsigned port)
{
    return *waits_word(waits, waits->taken, from, port) >> port % 64 & 1 ||
           waits_admit_new(waits, from, port);
}

typedef struct {
    Buffer from;
    uint8_t port;
} Wait;

/* The waits that a route makes by beginning with three channels, beyond those of the route that
 * begins with the second. A shorter one ends in NO_ID. A first hop on a lane of its own adds none,
 * since nothing waits for that lane. */
static inline size_t waits_of_route(const Waits *waits, PortId a, PortId b, PortId c, Wait list[2])
{
    const Graph *graph = waits->graph;
    size_t count = 0;
    if (b != NO_ID && waits->lanes_on[a] == 1)
        list[count++] =
            (Wait){waits_first_buffer(waits, a), channel_port(graph, graph->peer[a], b)};
    if (b != NO_ID && c != NO_ID && waits->lanes_on[b] > 1)
        list[count++] =
            (Wait){waits_next_buffer(waits, a, b), channel_port(graph, graph->peer[b], c)};
    return count;
}

static inline bool waits_admit_route(Waits *waits, PortId a, PortId b, PortId c)
{
    Wait list[2];
    size_t count = waits_of_route(waits, a, b, c, list);
    for (size_t i = 0; i < count; i++)
        if (!waits_admit(waits, list[i].from, list[i].port))
            return false;
    return true;
}
