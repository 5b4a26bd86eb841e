#include "sm/plan_log.h"

static void log_adoption(Log *log, const Routing *routing)
{
    if (!routing->adoption.was_tried)
        return;
    if (routing->adoption.flaw)
        log_line(log, LEVEL_MILESTONE,
                 "The switches' tables have %s; mending them moves %" PRIu64
                 " routes to hosts and %" PRIu64 " others",
                 routing->adoption.flaw, routing->adoption.n_host_moved,
                 routing->adoption.n_other_moved);
    else
        log_line(log, LEVEL_INFO,
                 "Adopted the switches' tables: %" PRIu64 " routes to hosts and %" PRIu64
                 " others move",
                 routing->adoption.n_host_moved, routing->adoption.n_other_moved);
}

static void log_engine(PlanLog *said, Log *log, const Routing *routing)
{
    if (routing->engine != said->engine)
        log_line(log, LEVEL_INFO, "The %s engine routes, on %u virtual lane%s: %s",
                 engine_name(routing->engine), routing->lanes.n_lanes,
                 routing->lanes.n_lanes == 1 ? "" : "s", routing->reason);
    said->engine = routing->engine;
    for (size_t i = 0; i < routing->notes->len; i++)
        log_line(log, LEVEL_INFO, "%s", (const char *)routing->notes->pdata[i]);
}

static void log_held(PlanLog *said, Log *log, const Snapshot *snap, const Hold *hold)
{
    size_t n_held = 0;
    for (PortId id = 0; hold->is_on && id < snap->n_ports; id++)
        n_held += snap->ports[id].use == LINK_HELD && snap->ports[id].peer > id;
    if (n_held != said->n_links_held)
        log_line(log, LEVEL_INFO, "%zu links are held; \"tacet fabric held\" lists them", n_held);
    said->n_links_held = n_held;
}

void plan_log_published(PlanLog *said, const Rollout *rollout, const PlanRequest *request,
                        const Hold *hold)
{
    const Plan *plan = rollout->plan;
    Log *log = rollout->subnet->log;
    if (plan->addresses->n_left_without)
        log_line(log, LEVEL_ERROR, "No LID below %u is left for %zu ports, so they stay in Init%s",
                 plan->addresses->limit, plan->addresses->n_left_without,
                 plan->addresses->lmc ? "; a smaller lmc would make room" : "");
    if (plan->busiest_if_kept)
        log_line(log, LEVEL_INFO,
                 "%s for the grown fabric: the busiest link's host pairs fall from %" PRIu64
                 " to %" PRIu64,
                 request->may_rebalance ? "Routing afresh" : "Run \"tacet fabric reroute\"",
                 plan->busiest_if_kept, plan->busiest_if_afresh);
    log_engine(said, log, plan->routing);
    log_adoption(log, plan->routing);
    log_held(said, log, plan->snap, hold);
}

void plan_log_installed(PlanLog *said, const Rollout *rollout, const Hold *hold)
{
    const Snapshot *snap = rollout->snap;
    for (PortId id = 0; said->has_been_up && id < snap->n_ports; id++) {
        const Port *port = &snap->ports[id];
        if (port->state == PORT_ACTIVE || !port_carries(port) || port->peer < id)
            continue;
        const DevicePort *end = rollout_device_port(rollout, port);
        if (device_port_state(end) == PORT_ACTIVE)
            cables_note_up(hold->cables, end);
    }
    said->has_been_up = true;
}
