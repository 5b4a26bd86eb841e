/* One LID's entries on all switches, as the tree of paths that they make to it. */
#pragma once

#include "route/waits.h"

typedef struct {
    const Graph *graph;
    Switch to;
    uint8_t *ports;  /* by switch, as last read; LFT_DROP where there is none */
    uint16_t *depth; /* by switch: its hops to the LID, or UNREACHED until it is settled */
    PortId *out;     /* by settled switch; NO_ID at the LID's own */
    uint32_t *flow;  /* by settled switch: the source hosts whose packets pass it */
    Switch *order;   /* the settled switches, each after its next hop */
    size_t n_settled;
    bool goes_round; /* column_follow met a forwarding loop */
    bool hosts_only; /* column_follow may leave out switches that no host's packets pass */
    Switch *chain;
} Column;

void column_init(Column *column, const Graph *graph);
void column_clear(Column *column);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Column, column_clear)

/* Each fills `ports`. `tables` is by switch. */
void column_read(Column *column, const Routing *routing, size_t lid);
void column_read_old(Column *column, const OldTable *tables, size_t lid);

/* Starts over, with only the LID's own switch settled. */
void column_begin(Column *column, Switch to);

static inline bool column_is_settled(const Column *column, size_t s)
{
    return column->depth[s] != UNREACHED;
}

/* The channel must lead to a settled switch. */
static inline void column_settle(Column *column, Switch s, PortId channel)
{
    column->depth[s] = (uint16_t)(column->depth[column->graph->peer[channel]] + 1);
    column->out[s] = channel;
    column->order[column->n_settled++] = s;
}

/* No settled switch may lead to this one. */
void column_unsettle(Column *column, Switch s);

/* The channel after this one, which leads to a settled switch; NO_ID stays so. */
static inline PortId column_next(const Column *column, PortId channel)
{
    return channel == NO_ID ? NO_ID : column->out[column->graph->peer[channel]];
}

/* Admits the waits that come of joining by this channel. */
static inline bool column_admit(const Column *column, Waits *waits, PortId channel)
{
    PortId second = column_next(column, channel);
    return waits_admit_route(waits, channel, second, column_next(column, second));
}

/* Settles each switch whose port in `ports` leads to the LID over the graph's trunks, and over
 * waits that are admitted, unless `waits` is NULL. */
void column_follow(Column *column, const uint8_t *ports, Waits *waits);
/* Reads, begins, follows, and counts the flows if it is a host's LID. */
void column_trace(Column *column, const Routing *routing, size_t lid);

void column_count_flows(Column *column, bool is_host_lid);
/* Adds the flows to the channels' loads, or with a sign of -1 takes them off. */
void column_add_to(const Column *column, int64_t *loads, int sign);
/* Writes the settled switches' ports, and returns whether that changed any. */
bool column_write(const Column *column, Routing *routing, size_t lid);

/* Sets the routing's loads and busiest link from its tables. */
void columns_count_loads(Routing *routing, const Graph *graph);
