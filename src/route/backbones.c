#include "route/backbones.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    PortId channel;
    uint64_t order;
    uint32_t dealt, quota;
} Uplink;

/* The LIDs that have climbed to one switch, linked through Dealer.next. */
typedef struct {
    Lid first, last;
    uint32_t count;
} Hand;

typedef struct {
    const Graph *graph;
    const Shape *shape;
    Backbones *backbones;
    Climb *climbs;
    Hand *hands;
    Lid *next;
    uint8_t *nth_of_port; /* by LID: its place among its port's LIDs */
    uint32_t *turn; /* by LID: every switch deals in this order, so shifts meet no contention */
    Switch *plane;  /* by switch: the first top switch above it */
} Dealer;

static void give(Dealer *dealer, Switch s, Lid lid)
{
    Hand *hand = &dealer->hands[s];
    *(hand->count++ ? &dealer->next[hand->last] : &hand->first) = lid;
    hand->last = lid;
    dealer->next[lid] = LID_NONE;
}

/* All first LIDs go before all second ones, so that each of the two sets is balanced by itself. */
static void give_hosts_to_leaves(Dealer *dealer, const Routing *routing, const Lid *lids,
                                 size_t count)
{
    unsigned most = 0;
    for (size_t i = 0; i < count; i++) {
        Exit exit = routing->exits[lids[i]], before = routing->exits[i ? lids[i - 1] : LID_NONE];
        bool is_sibling = exit.at == before.at && exit.port == before.port;
        dealer->nth_of_port[lids[i]] = is_sibling ? dealer->nth_of_port[lids[i - 1]] + 1 : 0;
        most = MAX(most, dealer->nth_of_port[lids[i]]);
    }
    uint32_t n_given = 0;
    for (unsigned nth = 0; nth <= most; nth++) {
        for (const Lid *lid = lids; lid < lids + count; lid++) {
            Switch leaf = routing->exits[*lid].at;
            if (dealer->nth_of_port[*lid] == nth && dealer->shape->level[leaf] == 0) {
                dealer->turn[*lid] = n_given++;
                give(dealer, leaf, *lid);
            }
        }
    }
}

static int compare_turns(const void *a, const void *b, void *turn)
{
    return (int)((uint32_t *)turn)[*(const Lid *)a] - (int)((uint32_t *)turn)[*(const Lid *)b];
}

static bool is_uplink(const Dealer *dealer, Switch s, PortId channel)
{
    return dealer->shape->level[dealer->graph->peer[channel]] > dealer->shape->level[s];
}

static void find_planes(Dealer *dealer)
{
    for (size_t i = dealer->shape->n_served; i-- > 0;) {
        Switch s = dealer->shape->by_height[i], first = NO_SWITCH;
        for_each_trunk (channel, dealer->graph, s) {
            if (is_uplink(dealer, s, channel))
                first = MIN(first, dealer->plane[dealer->graph->peer[channel]]);
        }
        dealer->plane[s] = first == NO_SWITCH ? s : first;
    }
}

static int compare_uplinks(const void *a, const void *b)
{
    const Uplink *x = a, *y = b;
    return (x->order > y->order) - (x->order < y->order);
}

/* Ordered by plane, so that every leaf deals alike however it is cabled. */
static size_t list_uplinks(const Dealer *dealer, Switch s, Uplink *uplinks)
{
    const Graph *graph = dealer->graph;
    size_t count = 0;
    uint64_t total_mbps = 0;
    for_each_trunk (channel, graph, s) {
        if (!is_uplink(dealer, s, channel))
            continue;
        uint64_t above = graph->peer[channel];
        uint64_t order = (uint64_t)dealer->plane[above] << 48 | above << 32 | channel;
        uplinks[count++] = (Uplink){.channel = channel, .order = order};
        total_mbps += link_rate_mbps(graph->snap->ports[channel].rate);
    }
    for (size_t i = 0; i < count; i++) {
        uint64_t mbps = link_rate_mbps(graph->snap->ports[uplinks[i].channel].rate);
        uplinks[i].quota = (uint32_t)MAX(1, dealer->hands[s].count * mbps / MAX(total_mbps, 1));
    }
    qsort(uplinks, count, sizeof *uplinks, compare_uplinks);
    return count;
}

static void climb(Dealer *dealer, Switch s, Lid lid, Uplink *uplink)
{
    size_t level = dealer->shape->level[s];
    uplink->dealt++;
    dealer->climbs[lid].ports[level] = channel_port(dealer->graph, s, uplink->channel);
    dealer->backbones->down[level * dealer->backbones->n_lids + lid] =
        channel_reverse(dealer->graph, uplink->channel);
    give(dealer, dealer->graph->peer[uplink->channel], lid);
}

/* Starting further on for each LID of a port sends them different ways. */
static Uplink *emptiest(const Dealer *dealer, Uplink *uplinks, size_t count, size_t start)
{
    Uplink *best = NULL;
    uint64_t least = UINT64_MAX;
    for (size_t i = 0; i < count; i++) {
        Uplink *uplink = &uplinks[(start + i) % count];
        uint64_t fullness =
            (uint64_t)(uplink->dealt + 1) * dealer->graph->slowness[uplink->channel];
        uint64_t key = fullness << 16 | dealer->hands[dealer->graph->peer[uplink->channel]].count;
        if (uplink->dealt < uplink->quota && key < least) {
            least = key;
            best = uplink;
        }
    }
    return best;
}

static void deal(Dealer *dealer, Switch s, Lid *held)
{
    size_t level = dealer->shape->level[s], n_held = 0, n_new = 0;
    for (Lid lid = dealer->hands[s].first; lid != LID_NONE; lid = dealer->next[lid])
        held[n_held++] = lid;
    g_qsort_with_data(held, (int)n_held, sizeof *held, compare_turns, dealer->turn);
    Uplink uplinks[MAX_PORT_NUMBER], *by_port[UINT8_MAX + 1] = {0};
    size_t n_uplinks = level < MAX_BACKBONE_HOPS ? list_uplinks(dealer, s, uplinks) : 0;
    for (size_t i = 0; i < n_uplinks; i++)
        by_port[channel_port(dealer->graph, s, uplinks[i].channel)] = &uplinks[i];

    for (size_t i = 0; i < n_held; i++) {
        if (!n_uplinks)
            dealer->backbones->apex[held[i]] = level > 0 ? s : NO_SWITCH;
        else if (!dealer->climbs[held[i]].ports[level])
            held[n_new++] = held[i];
        else if (by_port[dealer->climbs[held[i]].ports[level]])
            climb(dealer, s, held[i], by_port[dealer->climbs[held[i]].ports[level]]);
    }
    for (size_t i = 0; i < n_new; i++) {
        Uplink *uplink = emptiest(dealer, uplinks, n_uplinks, dealer->nth_of_port[held[i]]);
        if (uplink)
            climb(dealer, s, held[i], uplink);
    }
}

void backbones_init(Backbones *backbones, const Graph *graph, const Shape *shape,
                    const Routing *routing, const HostOrder *order, Climb *climbs)
{
    uint32_t n_lids = routing->n_lids;
    *backbones = (Backbones){.n_lids = n_lids,
                             .apex = g_new(Switch, n_lids),
                             .down = g_new0(PortId, (size_t)MAX_BACKBONE_HOPS * n_lids)};
    memset(backbones->apex, 0xFF, n_lids * sizeof(Switch));

    g_autofree Hand *hands = g_new0(Hand, graph->n_switches);
    g_autofree Lid *next = g_new(Lid, n_lids);
    g_autofree Lid *held = g_new(Lid, n_lids);
    g_autofree uint8_t *nth_of_port = g_new0(uint8_t, n_lids);
    g_autofree Switch *plane = g_new(Switch, graph->n_switches);
    g_autofree uint32_t *turn = g_new(uint32_t, n_lids);
    Dealer dealer = {graph, shape, backbones, climbs, hands, next, nth_of_port, turn, plane};
    find_planes(&dealer);
    for (size_t kind = 0; kind < N_HOST_KINDS; kind++) {
        size_t count = order->first[kind + 1] - order->first[kind];
        memset(hands, 0, graph->n_switches * sizeof *hands);
        give_hosts_to_leaves(&dealer, routing, order->lids + order->first[kind], count);
        for (size_t i = 0; count && i < shape->n_served; i++)
            deal(&dealer, shape->by_height[i], held);
    }
}

void backbones_clear(Backbones *backbones)
{
    g_free(backbones->apex);
    g_free(backbones->down);
}
