/* Takes load off the busiest links while jobs run: a few table entries each second, since every
 * move can reorder packets and cost a retransmission. */
#pragma once

#include "sm/scheduler.h"

typedef struct {
    Scheduler *scheduler;
    Timer pause;
    bool is_running, is_in_step;
    size_t moves_per_second, n_moved;
    uint64_t busiest_at_start;
} Rebalancer;

void rebalancer_init(Rebalancer *rebalancer, Scheduler *scheduler);
/* After the scheduler has told whoever waited. */
void rebalancer_clear(Rebalancer *rebalancer);

/* There must be a plan. If it is running already, only its pace changes. */
void rebalancer_start(Rebalancer *rebalancer, size_t moves_per_second);
void rebalancer_stop(Rebalancer *rebalancer);
