/* Which switches are cabled to which, with parallel cables counted once. */
#pragma once

#include "fabric/snapshot.h"

typedef struct {
    uint32_t n_switches, most; /* the most neighbours that a switch has */
    uint32_t *first;           /* by switch, into `list`; one more marks the end */
    NodeId *list;              /* a place in it stands for one direction of a link */
} Neighbours;

void neighbours_init(Neighbours *neighbours, const Snapshot *snap);
void neighbours_clear(Neighbours *neighbours);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Neighbours, neighbours_clear)

#define for_each_link(link, neighbours, s)                                                         \
    for (uint32_t(link) = (neighbours)->first[s]; (link) < (neighbours)->first[(s) + 1]; (link)++)

/* NO_ID if there is none. */
uint32_t neighbours_link(const Neighbours *neighbours, NodeId from, NodeId to);
