/* Placing one table entry by the loads on the paths that its ports lead along. */
#pragma once

#include "route/graph.h"

typedef struct {
    const Graph *graph;
    Routing *routing; /* whose loads change; a path ends where a table drops the LID */
    Switch from;
    Lid lid;
    int64_t flow; /* the source hosts whose packets pass the entry */
} Placing;

/* Adds flow, which may be negative, to every channel of the path that starts at the port. */
void chooser_add_to_path(const Placing *placing, uint8_t port, int64_t flow);

/* The cheapest of `usual` and n_offers of the ports, starting at the turn-th and going round. */
uint8_t chooser_pick(const Placing *placing, uint8_t usual, const uint8_t *ports, size_t n_ports,
                     size_t turn, size_t n_offers);

void chooser_find_busiest_link(Routing *routing, const Graph *graph);
