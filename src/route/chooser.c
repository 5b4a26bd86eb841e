#include "route/chooser.h"

/* NO_ID unless the port is a trunk. */
static inline PortId trunk_at(const Graph *graph, size_t s, uint8_t port)
{
    PortId channel = graph->first[s] + port;
    return port != LFT_DROP && graph->peer[channel] != NO_SWITCH ? channel : NO_ID;
}

static inline PortId next_trunk(const Placing *placing, PortId channel)
{
    Switch next = placing->graph->peer[channel];
    return trunk_at(placing->graph, next, routing_row(placing->routing, next)[placing->lid]);
}

void chooser_add_to_path(const Placing *placing, uint8_t port, int64_t flow)
{
    for (PortId channel = trunk_at(placing->graph, placing->from, port); channel != NO_ID;
         channel = next_trunk(placing, channel))
        placing->routing->loads[channel] += flow;
}

/* Squares, so that one hot channel outweighs several warm ones. Gives up on reaching `beat`. */
static uint64_t price_of_path(const Placing *placing, uint8_t port, uint64_t beat)
{
    uint64_t price = 0;
    for (PortId channel = trunk_at(placing->graph, placing->from, port);
         channel != NO_ID && price < beat; channel = next_trunk(placing, channel)) {
        uint64_t use =
            channel_use(placing->graph, channel, placing->routing->loads[channel] + placing->flow);
        price += use * use;
    }
    return price;
}

uint8_t chooser_pick(const Placing *placing, uint8_t usual, const uint8_t *ports, size_t n_ports,
                     size_t turn, size_t n_offers)
{
    uint8_t best = usual;
    uint64_t least = price_of_path(placing, best, UINT64_MAX);
    size_t at = turn % n_ports;
    for (size_t left = MIN(n_ports, n_offers); left > 0; left--) {
        uint64_t price = price_of_path(placing, ports[at], least);
        if (price < least) {
            least = price;
            best = ports[at];
        }
        at = at + 1 == n_ports ? 0 : at + 1;
    }
    return best;
}

void chooser_find_busiest_link(Routing *routing, const Graph *graph)
{
    int64_t most = 0;
    for (PortId channel = 0; channel < graph->n_channels; channel++) {
        if (graph->peer[channel] == NO_SWITCH)
            routing->loads[channel] = 0;
        most = MAX(most, routing->loads[channel]);
    }
    routing->busiest_link = (uint64_t)most;
}
