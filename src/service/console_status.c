#include "service/console.h"

#include "base/quantity.h"
#include "sa/groups.h"
#include "sa/services.h"
#include "sa/subscriptions.h"

#define LABEL "%-12s"

typedef struct {
    int switches, hosts, links;
    int waiting_nodes, held_links, resting_links, drained_links;
} Census;

static Census take_census(const Snapshot *snap)
{
    Census census = {0};
    for (const Node *node = snap->nodes; node < snap->nodes + snap->n_nodes; node++) {
        census.waiting_nodes += !node_is_served(snap, node);
        census.switches += node->type == NODE_SWITCH && node_is_served(snap, node);
    }
    for (PortId id = 0; id < snap->n_ports; id++) {
        const Port *port = &snap->ports[id];
        census.hosts += port->served && !port_on_switch(snap, port);
        if (port->peer == NO_ID || port->peer < id)
            continue;
        census.links += port_carries(port);
        census.held_links += port->use == LINK_HELD;
        census.resting_links += port->use == LINK_RESTING;
        census.drained_links += port->use == LINK_DRAINED;
    }
    return census;
}

static void report_pauses(const Manager *manager, const Census *census, Reply *reply)
{
    if (manager->hold.sweeping_is_off)
        reply_line(reply, "*** SWEEPING IS OFF: no fault is repaired and no host comes up until "
                          "\"sweep on\" ***");
    if (manager->hold.is_on)
        reply_line(reply,
                   "*** HOLD IS ON: %d new nodes and %d links wait; see \"held\" and \"admit\" ***",
                   census->waiting_nodes, census->held_links);
    console_warn_of_standbys(manager, reply);
    reply_set(reply, "sweep_enabled", json_boolean(!manager->hold.sweeping_is_off));
    reply_set(reply, "hold", json_boolean(manager->hold.is_on));
    reply_set(reply, "held_nodes", json_integer(census->waiting_nodes));
    reply_set(reply, "held_links", json_integer(census->held_links));
}

static void report_role(const Service *service, Reply *reply)
{
    const Manager *manager = service->manager;
    const Election *election = &manager->election;
    int priority = (int)manager->subnet.config->sm_priority;
    bool is_up = manager->scheduler.is_up && election->state == SM_MASTER;
    const char *condition = is_up                             ? ", SUBNET UP"
                            : manager->scheduler.port_is_down ? ", SM port is down"
                                                              : "";
    reply_line(reply, LABEL "%s, priority %d%s", "State", sm_state_name(election->state), priority,
               condition);
    reply_line(reply, LABEL "%s (" GUID_FMT ")", "Port", manager->transport->name,
               election->own_guid);
    reply_set(reply, "state", json_string(sm_state_name(election->state)));
    reply_set(reply, "subnet_up", json_boolean(is_up));
    reply_set(reply, "state_changes", json_integer((json_int_t)manager->health.n_role_changes));
    reply_set(reply, "priority", json_integer(priority));
    reply_set(reply, "port", json_string(manager->transport->name));
    reply_set(reply, "guid", json_guid(election->own_guid));
    reply_set(reply, "uptime_seconds",
              json_real(duration_seconds(clock_now(service->clock) - service->started_at)));

    reply_set(reply, "other_managers", json_array());
    for (size_t i = 0; i < election->rivals->len; i++) {
        const Rival *rival = &g_array_index(election->rivals, Rival, i);
        bool follows = rival->is_tacet && rival->state == SM_STANDBY && is_up;
        bool is_in_step = follows && mirror_is_in_step(&election->mirror, rival);
        reply_line(reply, LABEL GUID_FMT ", %s, priority %u%s%s", "Other SM", rival->guid,
                   sm_state_name(rival->state), rival->priority,
                   !rival->shares_our_key ? ", another key"
                   : is_in_step           ? ", in step"
                   : follows              ? ", catching up"
                                          : "",
                   rival->n_disagreements ? ", other settings" : "");
        reply_append(reply, "other_managers",
                     json_pack("{s:o, s:s, s:i, s:b, s:o*}", "guid", json_guid(rival->guid),
                               "state", sm_state_name(rival->state), "priority", rival->priority,
                               "same_settings", !rival->n_disagreements, "in_step",
                               follows ? json_boolean(is_in_step) : NULL));
    }
}

static void report_fabric(const Plan *plan, const Census *census, Reply *reply)
{
    reply_line(reply, LABEL "%d hosts, %d switches, %d links (%d resting, %d drained)", "Fabric",
               census->hosts, census->switches, census->links, census->resting_links,
               census->drained_links);
    const Routing *routing = plan->routing;
    reply_line(reply,
               LABEL "%s engine, %u %s, verified; %" PRIu64 " host pairs on the busiest link",
               "Routing", engine_name(routing->engine),
               routing->levels ? routing->n_levels : routing->lanes.n_lanes,
               routing->levels ? "levels" : "lanes", routing->busiest_link);
    json_object_update_new(reply->result,
                           json_pack("{s:i, s:i, s:i, s:i, s:i, s:i, s:s, s:I}", "lid",
                                     plan->addresses->lid_of_port[plan->snap->own_port], "hosts",
                                     census->hosts, "switches", census->switches, "links",
                                     census->links, "resting_links", census->resting_links,
                                     "drained_links", census->drained_links, "engine",
                                     engine_name(routing->engine), "busiest_link",
                                     (json_int_t)plan->routing->busiest_link));
}

static void report_sweep(const char *label, const char *key, const SweepReport *sweep, Micros now,
                         Reply *reply)
{
    static const char *const looks[] = {"targeted", "light", "heavy"};
    static const char *const outcomes[] = {"no change", "configured", "to be repeated", "port down",
                                           "not master"};
    static const char *const phase_names[N_PHASES] = {"discover", "route", "ports", "tables"};
    if (!sweep->order.discovers)
        return;
    json_t *phases = json_object();
    g_autoptr(GString) times = g_string_new(NULL);
    for (size_t phase = 0; phase < N_PHASES; phase++) {
        json_object_set_new(phases, phase_names[phase],
                            json_real(duration_seconds(sweep->phase_time[phase])));
        g_string_append_printf(times, "%s%s %.1f ms", phase ? ", " : "", phase_names[phase],
                               duration_seconds(sweep->phase_time[phase]) * 1e3);
    }
    reply_line(reply, LABEL "%.0f s ago, %s, %s, %" PRIu64 " requests; %s", label,
               duration_seconds(now - sweep->ended_at), looks[sweep->order.look],
               outcomes[sweep->outcome], sweep->n_requests, times->str);
    reply_set(reply, key,
              json_pack("{s:f, s:s, s:s, s:I, s:o}", "seconds_ago",
                        duration_seconds(now - sweep->ended_at), "kind", looks[sweep->order.look],
                        "outcome", outcomes[sweep->outcome], "requests",
                        (json_int_t)sweep->n_requests, "phase_seconds", phases));
}

static void report_sweeps(const Manager *manager, Reply *reply)
{
    const Scheduler *scheduler = &manager->scheduler;
    int interval = (int)manager->subnet.config->sweep_interval;
    reply_line(reply, LABEL "%s, interval %d s, %" PRIu64 " so far%s", "Sweeping",
               manager->hold.sweeping_is_off ? "OFF" : "enabled", interval, scheduler->n_sweeps,
               sweep_is_running(scheduler->sweep) ? ", one running" : "");
    reply_set(reply, "sweep_interval", json_integer(interval));
    reply_set(reply, "sweeps", json_integer((json_int_t)scheduler->n_sweeps));
    reply_set(reply, "repairs", json_integer((json_int_t)manager->health.n_repairs));
    reply_set(reply, "events", json_integer((json_int_t)manager->cables.events.count));
    reply_set(reply, "settled", json_boolean(manager_is_settled(manager)));
    report_sweep("Last sweep", "last_sweep", &scheduler->last, clock_now(manager->subnet.clock),
                 reply);
    report_sweep("Last change", "last_change", &scheduler->last_change,
                 clock_now(manager->subnet.clock), reply);
}

static void report_traffic(const Manager *manager, Reply *reply)
{
    RequestCounts requests = requests_counts(manager->subnet.requests);
    SaCounts queries = sa_counts(manager->sa);
    reply_line(reply,
               LABEL "%" PRIu64 " sent, %" PRIu64 " of them again, %" PRIu64 " never answered",
               "Requests", requests.sent, requests.retried, requests.unanswered);
    reply_line(reply, LABEL "%" PRIu64 " answered, %" PRIu64 " refused, %" PRIu64 " dropped",
               "SA queries", queries.answered, queries.refused, queries.dropped);
    reply_set(reply, "requests",
              json_pack("{s:I, s:I, s:I}", "sent", (json_int_t)requests.sent, "retried",
                        (json_int_t)requests.retried, "unanswered",
                        (json_int_t)requests.unanswered));
    reply_set(reply, "sa_queries",
              json_pack("{s:I, s:I, s:I}", "answered", (json_int_t)queries.answered, "refused",
                        (json_int_t)queries.refused, "dropped", (json_int_t)queries.dropped));
}

static void report_registry(const Registry *registry, Reply *reply)
{
    int groups = g_tree_nnodes(groups_all(registry->groups));
    int services = g_tree_nnodes(services_all(registry->services));
    int subscriptions = g_tree_nnodes(subscriptions_all(registry->subscriptions));
    reply_line(reply, LABEL "%d multicast groups, %d services, %d subscriptions", "Registered",
               groups, services, subscriptions);
    reply_set(reply, "registered",
              json_pack("{s:i, s:i, s:i}", "multicast_groups", groups, "services", services,
                        "subscriptions", subscriptions));
}

void console_report_troubles(const Manager *manager, Reply *reply)
{
    enum { MOST_SHOWN = 20 };
    g_autoptr(GPtrArray) troubles = troubles_list(&manager->subnet.troubles);
    reply_set(reply, "troubles", json_array());
    for (size_t i = 0; i < troubles->len; i++) {
        g_autofree char *text = trouble_describe(troubles->pdata[i]);
        reply_append(reply, "troubles", json_string(text));
        if (i < MOST_SHOWN)
            reply_line(reply, LABEL "%s", "Trouble", text);
    }
    if (troubles->len > MOST_SHOWN)
        reply_line(reply, LABEL "and %u more, which --json lists", "", troubles->len - MOST_SHOWN);
}

static void report_all(const Service *service, Reply *reply)
{
    const Manager *manager = service->manager;
    const Plan *plan = sweep_plan(manager->scheduler.sweep);
    Census census = plan ? take_census(plan->snap) : (Census){0};
    report_pauses(manager, &census, reply);
    report_role(service, reply);
    if (plan)
        report_fabric(plan, &census, reply);
    report_sweeps(manager, reply);
    report_traffic(manager, reply);
    report_registry(manager->registry, reply);
    console_report_counters(manager, reply);
    console_report_troubles(manager, reply);
}

void console_status(void *service, char **words G_GNUC_UNUSED, Reply *reply)
{
    report_all(service, reply);
    reply_send(reply);
}

json_t *console_status_json(Service *service)
{
    g_autoptr(GString) text = g_string_new(NULL);
    Reply reply = {text, .result = json_object()};
    report_all(service, &reply);
    return reply.result;
}
