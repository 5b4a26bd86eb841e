/* Reading and writing the switches' linear forwarding tables. */
#pragma once

#include "plan/write_order.h"
#include "sm/rollout.h"

/* Reads what live switches hold and we do not know, so that their sound routes can stay. */
void unicast_tables_read(Rollout *rollout);
/* By switch; borrowed from the inventory until the next write. The caller frees the array. */
OldTable *unicast_tables_installed(const Rollout *rollout);

/* Writes the blocks beyond what is installed. No traffic uses those yet, so any order will do. */
void unicast_tables_extend(Rollout *rollout);

typedef struct {
    Rollout *rollout;
    GArray *writes; /* of BlockWrite */
    size_t n_sent;
} Waves;

/* Queues the next wave; false if none is left. */
bool unicast_tables_send_wave(Waves *waves);
