#include "sm/rebalancer.h"

#include "sm/console.h"

enum { USUAL_MOVES_PER_SECOND = 100, MOST_MOVES_PER_SECOND = 1000000 };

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

static void report(Service *service, char **words G_GNUC_UNUSED, Reply *reply)
{
    const Rebalancer *rebalancer = &service->manager->rebalancer;
    const Plan *plan = console_require_plan(service, reply);
    if (!plan)
        return;
    reply_line(reply, "%s; %zu entries moved, and the busiest link has %" PRIu64 " host pairs.",
               rebalancer->is_running ? "Rebalancing goes on" : "No rebalancing is under way",
               rebalancer->n_moved, plan->routing->busiest_link);
    reply_set(reply, "running", json_boolean(rebalancer->is_running));
    reply_set(reply, "moved", json_integer((json_int_t)rebalancer->n_moved));
    reply_set(reply, "busiest_link", json_integer((json_int_t)plan->routing->busiest_link));
    reply_send(reply);
}

static void start(Service *service, const char *rate, Reply *reply)
{
    Rebalancer *rebalancer = &service->manager->rebalancer;
    guint64 moves = USUAL_MOVES_PER_SECOND;
    if (rate && !g_ascii_string_to_unsigned(rate, 10, 1, MOST_MOVES_PER_SECOND, &moves, NULL)) {
        reply_fail(reply, "expected status, stop, or moves a second from 1 to %d, not \"%s\"",
                   MOST_MOVES_PER_SECOND, rate);
        return;
    }
    const Plan *plan =
        console_require_sweeping(service, reply) ? console_require_plan(service, reply) : NULL;
    if (!plan)
        return;
    rebalancer->moves_per_second = moves;
    if (!rebalancer->is_running) {
        rebalancer->is_running = true;
        rebalancer->n_moved = 0;
        rebalancer->busiest_at_start = plan->routing->busiest_link;
        if (!rebalancer->is_in_step)
            take_step(rebalancer);
    }
    console_after_sweep(service, NULL, reply, report);
}

void console_rebalance(void *data, char **words, Reply *reply)
{
    Service *service = data;
    bool only_asks = g_strcmp0(words[0], "status") == 0;
    if (!only_asks && !reply_require_right_to_change(reply))
        return;
    if (!only_asks && g_strcmp0(words[0], "stop") != 0) {
        start(service, words[0], reply);
        return;
    }
    if (!only_asks)
        finish(&service->manager->rebalancer, "was stopped");
    report(service, NULL, reply);
}
