/* The tree engine, from its allowed hops to its tables. */
#pragma once

#include "route/column.h"
#include "route/run.h"

/* Works out the shape and the allowed hops. */
void tree_survey(Run *run);
/* After that: the share of host pairs, by a sample, whose allowed ways are the shortest. */
double tree_share_of_shortest(const Run *run);
/* After that: a switch that must leave most of its trunks upwards unused, or NO_SWITCH. */
Switch tree_find_choked_switch(const Run *run);
/* After that: the spanning tree, by switch, as the ports that lead to the parents. */
void tree_list_parents(const Run *run, uint8_t *ports);
/* After that: gives the routing tables, a tree, loads, levels and a host order. */
void tree_route(Run *run);

/* For a Relief, whose data is the run. */
bool tree_allows(void *run, const Column *column, Switch s, Lid lid);
