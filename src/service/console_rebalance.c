#include "service/console.h"

enum { USUAL_MOVES_PER_SECOND = 100, MOST_MOVES_PER_SECOND = 1000000 };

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
    guint64 moves = USUAL_MOVES_PER_SECOND;
    if (rate && !g_ascii_string_to_unsigned(rate, 10, 1, MOST_MOVES_PER_SECOND, &moves, NULL)) {
        reply_fail(reply, "expected status, stop, or moves a second from 1 to %d, not \"%s\"",
                   MOST_MOVES_PER_SECOND, rate);
        return;
    }
    if (!console_require_sweeping(service, reply) || !console_require_plan(service, reply))
        return;
    rebalancer_start(&service->manager->rebalancer, moves);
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
        rebalancer_stop(&service->manager->rebalancer);
    report(service, NULL, reply);
}
