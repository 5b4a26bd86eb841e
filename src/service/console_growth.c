/* Commands for changing the fabric while jobs run. */
#include "service/console.h"

#include <string.h>

#include "plan/cabling_check.h"

static const SweepOrder look_around = {.look = LOOK_AT_SWITCHES};
static const SweepOrder replan = {.replans = true};

static bool can_sweep(const Service *service)
{
    return service->manager->election.state == SM_MASTER && !service->manager->hold.sweeping_is_off;
}

static void send_reply(void *reply)
{
    reply_send(reply);
}

static void hold(void *data, char **words, Reply *reply)
{
    Service *service = data;
    Hold *state = &service->manager->hold;
    bool was_on = state->is_on, on = was_on;
    if (words[0] &&
        (!reply_require_right_to_change(reply) || !console_parse_on_off(words[0], &on, reply)))
        return;
    reply_line(reply, on ? "Hold is ON: new equipment stays in Init until it is admitted."
                         : "Hold is off.");
    reply_set(reply, "hold", json_boolean(on));
    if (on && !was_on && service->manager->election.state == SM_DISCOVERING)
        reply_line(reply,
                   "Warning: no fabric is known yet, so every trunk that is not Active will wait.");
    if (on != was_on) {
        state->is_on = on;
        log_line(service->log, LEVEL_MILESTONE, "Hold is %s", on ? "on" : "off");
        if (!on)
            scheduler_request(&service->manager->scheduler, replan);
        if (!console_save_hold(service, reply))
            return;
    }
    if (was_on && !on && can_sweep(service))
        console_sweep_and_send(service, look_around, reply);
    else if (on != was_on)
        mirror_await(&service->manager->election.mirror, send_reply, reply);
    else
        reply_send(reply);
}

static void list_waiting(const Snapshot *snap, Reply *reply)
{
    reply_set(reply, "nodes", json_array());
    for (const Node *node = snap->nodes; node < snap->nodes + snap->n_nodes; node++) {
        if (node_is_served(snap, node))
            continue;
        reply_line(reply, "%-7s" GUID_FMT " \"%s\"", node_type_name(node), node->guid,
                   node->description);
        reply_append(reply, "nodes",
                     json_pack("{s:o, s:s, s:s}", "guid", json_guid(node->guid), "type",
                               node_type_name(node), "description", node->description));
    }
    reply_set(reply, "links", json_array());
    for (PortId id = 0; id < snap->n_ports; id++) {
        const Port *port = &snap->ports[id], *far = port_peer(snap, port);
        if (!port_waits(port) || port->peer < id)
            continue;
        reply_append(reply, "links",
                     json_pack("[o, o]", json_port(snap, port), json_port(snap, far)));
        if (!port->served && !far->served)
            continue;
        g_autofree char *from = snapshot_name_port(snap, port);
        g_autofree char *to = snapshot_name_port(snap, far);
        reply_line(reply, "%-7s%s to %s", "link", from, to);
    }
}

static void list_held(Service *service, char **words G_GNUC_UNUSED, Reply *reply)
{
    const Plan *plan = console_require_plan(service, reply);
    if (!plan)
        return;
    reply_set(reply, "hold", json_boolean(service->manager->hold.is_on));
    list_waiting(plan->snap, reply);
    bool anything_waits = reply->text->len > 0;
    if (!anything_waits)
        reply_line(reply, "Nothing waits; the hold is %s.",
                   service->manager->hold.is_on ? "on" : "off");

    g_autoptr(GPtrArray) findings = cabling_check(plan, service->loaded->expected_topology);
    g_autoptr(GPtrArray) troubles = troubles_list(&service->manager->subnet.troubles);
    for (size_t i = 0; i < troubles->len; i++)
        g_ptr_array_add(findings, trouble_describe(troubles->pdata[i]));
    reply_set(reply, "problems", json_array());
    for (size_t i = 0; i < findings->len; i++) {
        reply_line(reply, "Problem: %s", (const char *)findings->pdata[i]);
        reply_append(reply, "problems", json_string(findings->pdata[i]));
    }
    if (anything_waits && !findings->len)
        reply_line(reply, "The cabling check finds no problem.");
    reply_send(reply);
}

/* A held switch has no LID to raise traps from, so it is asked. A mere reader may not cause that.
 */
static void held(void *data, char **words, Reply *reply)
{
    Service *service = data;
    if (!reply->may_change || !can_sweep(service) || !service->manager->scheduler.is_up) {
        list_held(service, words, reply);
        return;
    }
    scheduler_request(&service->manager->scheduler, look_around);
    console_after_sweep(service, words, reply, list_held);
}

/* By NodeId. Fails the reply if it returns NULL. */
static bool *choose_nodes(const Snapshot *snap, char **words, Reply *reply)
{
    g_autofree bool *chosen = g_new0(bool, snap->n_nodes);
    for (; *words; words++) {
        if (strcmp(*words, "all") == 0) {
            memset(chosen, true, snap->n_nodes);
            continue;
        }
        const Node *node = console_find_node(snap, *words, reply);
        if (!node)
            return NULL;
        chosen[node - snap->nodes] = true;
    }
    return g_steal_pointer(&chosen);
}

/* A chosen node brings its links to what is in service or chosen too; a switch brings its hosts. */
static GPtrArray *choose_links(const Manager *manager, const Snapshot *snap, const bool *chosen)
{
    GPtrArray *links = g_ptr_array_new();
    for (const Port *port = snap->ports; port < snap->ports + snap->n_ports; port++) {
        const Port *far = port_peer(snap, port);
        if (!far || port->use != LINK_HELD || !chosen[port->node])
            continue;
        if (chosen[far->node] ? far > port : far->served || !port_on_switch(snap, far)) {
            Device *device =
                inventory_find(&manager->subnet.inventory, port_node(snap, port)->guid);
            g_ptr_array_add(links, &device->ports[port->number]);
        }
    }
    return links;
}

static size_t count_moved_routes(const Plan *old, const Plan *new, bool to_hosts)
{
    size_t count = 0;
    for (size_t s = 0; s < old->snap->n_switches; s++) {
        const uint8_t *was = routing_row(old->routing, s), *is = routing_row(new->routing, s);
        for (size_t lid = 0; lid < MIN(old->routing->n_lids, new->routing->n_lids); lid++)
            count += was[lid] != is[lid] && was[lid] != LFT_DROP && plan_port(old, (Lid)lid) &&
                     (old->routing->exits[lid].port != 0) == to_hosts;
    }
    return count;
}

/* The two snapshots differ only in which links are held. Returns whether any link comes into use.
 */
static bool report_effect(const Plan *old, const Plan *new, Reply *reply)
{
    int n_links = 0, n_new_lids = 0, n_changed_lids = 0;
    for (PortId id = 0; id < new->snap->n_ports; id++) {
        const Port *port = &new->snap->ports[id];
        Lid was = old->addresses->lid_of_port[id], is = new->addresses->lid_of_port[id];
        n_links += port_carries(port) && !port_carries(&old->snap->ports[id]) && port->peer > id;
        n_new_lids += !was && is;
        n_changed_lids += was && is != was;
    }
    size_t to_hosts = count_moved_routes(old, new, true),
           to_switches = count_moved_routes(old, new, false);
    reply_line(reply,
               "%d links come up and %d ports get LIDs. %d LIDs change; %zu routes to hosts and "
               "%zu to switches move.",
               n_links, n_new_lids, n_changed_lids, to_hosts, to_switches);
    json_object_update_new(reply->result,
                           json_pack("{s:i, s:i, s:i, s:I, s:I}", "links", n_links, "new_lids",
                                     n_new_lids, "changed_lids", n_changed_lids,
                                     "moved_host_routes", (json_int_t)to_hosts,
                                     "moved_switch_routes", (json_int_t)to_switches));
    return n_links > 0;
}

static void admit_now(Service *service, char **words, Reply *reply)
{
    Manager *manager = service->manager;
    bool is_dry_run = words_take(words, "--dry-run");
    const Plan *plan = console_require_plan(service, reply);
    g_autofree bool *chosen = plan ? choose_nodes(plan->snap, words, reply) : NULL;
    if (!chosen)
        return;
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) links = choose_links(manager, plan->snap, chosen);
    g_autoptr(Plan) trial = sweep_try_admitting(manager->scheduler.sweep, links, &error);
    if (!trial) {
        reply_fail(reply, "nothing is admitted, because the routes would be unsound: %s",
                   error->message);
        return;
    }
    if (!report_effect(plan, trial, reply) && !g_strv_contains((const char *const *)words, "all")) {
        reply_fail(reply, "nothing named waits next to equipment in service; see \"held\"");
        return;
    }
    reply_set(reply, "dry_run", json_boolean(is_dry_run));
    if (is_dry_run) {
        reply_line(reply, "This was a dry run: nothing has changed.");
        reply_send(reply);
        return;
    }
    for (size_t i = 0; i < links->len; i++)
        hold_admit_link(&manager->hold, links->pdata[i]);
    log_line(service->log, LEVEL_MILESTONE, "Admitting %u links", links->len);
    scheduler_request(&manager->scheduler, replan);
    if (console_save_hold(service, reply))
        console_sweep_and_send(service, replan, reply);
}

static void admit(void *service, char **words, Reply *reply)
{
    if (!console_require_sweeping(service, reply))
        return;
    scheduler_request(&((Service *)service)->manager->scheduler, look_around);
    console_after_sweep(service, words, reply, admit_now);
}

const Command console_growth_commands[] = {
    {"hold", "[on|off]", 0, 1, false, "Leave new equipment in Init while the known fabric heals.",
     hold},
    {"held", "", 0, 0, false, "What waits, with a check of its cabling.", held},
    {"admit", "[--dry-run] all|NODE...", 1, UINT_MAX, true,
     "Bring held equipment in; a switch brings its hosts.", admit},
    {"drain", "[SWITCH [PORT]]", 0, 2, false,
     "Move routes off a switch or trunk; alone, list what is drained.", console_drain},
    {"undrain", "all|SWITCH [PORT]", 1, 2, true, "Move them back.", console_undrain},
    {0},
};
