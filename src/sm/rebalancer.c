#include "sm/rebalancer.h"

static void finish(Rebalancer *rebalancer, const char *how)
{
    const Plan *plan = sweep_plan(rebalancer->scheduler->sweep);
    timer_stop(&rebalancer->pause);
    if (rebalancer->is_running && plan)
        log_line(rebalancer->scheduler->subnet->log, LEVEL_INFO,
                 "Rebalancing %s after %zu moves: the busiest link has %" PRIu64
                 " host pairs, and had %" PRIu64,
                 how, rebalancer->n_moved, plan->routing->busiest_link,
                 rebalancer->busiest_at_start);
    rebalancer->is_running = false;
}

static void end_step(void *data, bool settled)
{
    Rebalancer *rebalancer = data;
    size_t n_moved = rebalancer->scheduler->n_rebalanced;
    rebalancer->scheduler->n_rebalanced = 0;
    rebalancer->is_in_step = false;
    rebalancer->n_moved += n_moved;
    if (!settled || !n_moved)
        finish(rebalancer, settled ? "is done" : "was broken off");
    else if (rebalancer->is_running)
        timer_start(&rebalancer->pause, SECONDS(1));
}

static void take_step(void *data)
{
    Rebalancer *rebalancer = data;
    Scheduler *scheduler = rebalancer->scheduler;
    if (scheduler->election->state != SM_MASTER || scheduler->hold->sweeping_is_off) {
        finish(rebalancer, "was broken off");
        return;
    }
    rebalancer->is_in_step = true;
    scheduler_request(scheduler,
                      (SweepOrder){.replans = true, .most_moves = rebalancer->moves_per_second});
    scheduler_await(scheduler, end_step, rebalancer);
}

void rebalancer_init(Rebalancer *rebalancer, Scheduler *scheduler)
{
    *rebalancer = (Rebalancer){.scheduler = scheduler};
    timer_init(&rebalancer->pause, scheduler->subnet->clock, take_step, rebalancer);
}

void rebalancer_clear(Rebalancer *rebalancer)
{
    timer_stop(&rebalancer->pause);
}

void rebalancer_start(Rebalancer *rebalancer, size_t moves_per_second)
{
    rebalancer->moves_per_second = moves_per_second;
    if (rebalancer->is_running)
        return;
    rebalancer->is_running = true;
    rebalancer->n_moved = 0;
    rebalancer->busiest_at_start = sweep_plan(rebalancer->scheduler->sweep)->routing->busiest_link;
    if (!rebalancer->is_in_step)
        take_step(rebalancer);
}

void rebalancer_stop(Rebalancer *rebalancer)
{
    finish(rebalancer, "was stopped");
}
