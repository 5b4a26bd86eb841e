/* Moving routes off equipment before it is serviced, and back. */
#include "service/console.h"

#include <string.h>

#include "fabric/lookup.h"

static const SweepOrder replan = {.replans = true};

/* A switch that is being serviced may be absent, so a GUID that is drained needs no node. */
static bool find_switch(const Service *service, const Snapshot *snap, const char *word, Guid *guid,
                        Reply *reply)
{
    const GArray *drains = service->manager->cables.drains;
    char *end;
    *guid = g_ascii_strtoull(word, &end, 16);
    for (size_t i = 0; i < drains->len && !*end; i++)
        if (g_array_index(drains, Drain, i).guid == *guid)
            return true;
    const Node *node = console_find_node(snap, word, reply);
    if (node && node->type != NODE_SWITCH)
        reply_fail(reply, "%s is not a switch, and a host has no other way to take", word);
    *guid = node ? node->guid : GUID_NONE;
    return node && node->type == NODE_SWITCH;
}

/* Takes "SWITCH", "SWITCH PORT" or "SWITCH:PORT". */
static bool parse_place(const Service *service, const Snapshot *snap, char **words, Drain *place,
                        Reply *reply)
{
    g_autofree char *name = g_strdup(words[0]);
    const char *number = words[1];
    guint64 port = number ? 0 : lookup_cut_port(snap, name);
    if (number && !g_ascii_string_to_unsigned(number, 10, 1, MAX_PORT_NUMBER, &port, NULL)) {
        reply_fail(reply, "expected a port number, not \"%s\"", number);
        return false;
    }
    place->number = (uint8_t)port;
    return find_switch(service, snap, name, &place->guid, reply);
}

/* NULL unless the place is one end of a trunk. */
static const Port *trunk_at(const Snapshot *snap, Drain place)
{
    const Port *port = snapshot_find_numbered(snap, place.guid, place.number);
    return port && port_is_trunk(snap, port) ? port : NULL;
}

static char *name_place(const Snapshot *snap, Drain place)
{
    const Node *node = snapshot_find_node(snap, place.guid);
    return name_port(node ? node->description : "absent", place.guid, place.number);
}

static void add_event(Service *service, const Snapshot *snap, Drain place, const char *kind,
                      const char *text)
{
    const Node *node = snapshot_find_node(snap, place.guid);
    const Port *trunk = trunk_at(snap, place);
    LinkEnd ends[] = {{place.guid, node ? node->description : "absent", place.number},
                      trunk ? link_end(snap, port_peer(snap, trunk)) : (LinkEnd){0}};
    events_add(&service->manager->cables.events, kind, ends, "%s", text);
}

static void list_drains(const Service *service, const Snapshot *snap, Reply *reply)
{
    const GArray *drains = service->manager->cables.drains;
    reply_set(reply, "drained", json_array());
    for (size_t i = 0; i < drains->len; i++) {
        Drain place = g_array_index(drains, Drain, i);
        g_autofree char *name = name_place(snap, place);
        reply_line(reply, "%s", name);
        reply_append(reply, "drained",
                     json_pack("{s:o, s:i}", "guid", json_guid(place.guid), "port", place.number));
    }
    if (!drains->len)
        reply_line(reply, "Nothing is drained.");
    reply_send(reply);
}

static uint64_t host_pairs_at(const Plan *plan, Drain place)
{
    const Node *node = snapshot_find_node(plan->snap, place.guid);
    uint64_t pairs = 0;
    if (!node || !plan->routing->loads)
        return 0;
    for_each_port (port, plan->snap, node) {
        if ((!place.number || port->number == place.number) && port_is_trunk(plan->snap, port))
            pairs += (uint64_t)(plan->routing->loads[port - plan->snap->ports] +
                                plan->routing->loads[port->peer]);
    }
    return pairs;
}

static void report_drained(Service *service, char **words, Reply *reply)
{
    const Plan *plan = console_require_plan(service, reply);
    Drain place;
    if (!plan || !parse_place(service, plan->snap, words, &place, reply))
        return;
    g_autofree char *name = name_place(plan->snap, place);
    uint64_t pairs = host_pairs_at(plan, place);
    if (pairs)
        reply_line(reply,
                   "%s is drained as far as it can be, but %" PRIu64
                   " host pairs have no other way "
                   "and still use it.",
                   name, pairs);
    else
        reply_line(reply, "%s is drained: no traffic between hosts uses it.", name);
    reply_set(reply, "host_pairs_left", json_integer((json_int_t)pairs));
    reply_send(reply);
}

void console_drain(void *data, char **words, Reply *reply)
{
    Service *service = data;
    const Plan *plan = console_require_plan(service, reply);
    Drain place;
    if (plan && !words[0])
        list_drains(service, plan->snap, reply);
    if (!plan || !words[0] || !reply_require_right_to_change(reply) ||
        !console_require_sweeping(service, reply) ||
        !parse_place(service, plan->snap, words, &place, reply))
        return;
    g_autofree char *name = name_place(plan->snap, place);
    if (place.number && !trunk_at(plan->snap, place)) {
        reply_fail(reply, "%s has no link to another switch", name);
        return;
    }
    cables_set_drained(&service->manager->cables, place, true);
    log_line(service->log, LEVEL_MILESTONE, "Draining %s", name);
    add_event(service, plan->snap, place, "drained", "Drained by an administrator");
    scheduler_request(&service->manager->scheduler, replan);
    if (console_save_hold(service, reply))
        console_after_sweep(service, words, reply, report_drained);
}

/* A trunk may be named by either end. */
static bool undrain_place(Service *service, const Snapshot *snap, Drain place)
{
    const Port *trunk = trunk_at(snap, place), *far = trunk ? port_peer(snap, trunk) : NULL;
    bool was_drained = cables_set_drained(&service->manager->cables, place, false);
    if (far)
        was_drained |= cables_set_drained(&service->manager->cables,
                                          (Drain){port_node(snap, far)->guid, far->number}, false);
    return was_drained;
}

void console_undrain(void *data, char **words, Reply *reply)
{
    Service *service = data;
    const Plan *plan = console_require_plan(service, reply);
    bool is_all = strcmp(words[0], "all") == 0;
    Drain place = {0};
    if (!plan || !console_require_sweeping(service, reply) ||
        (!is_all && !parse_place(service, plan->snap, words, &place, reply)))
        return;
    g_autofree char *name = is_all ? g_strdup("everything") : name_place(plan->snap, place);
    if (is_all) {
        g_array_set_size(service->manager->cables.drains, 0);
    } else if (!undrain_place(service, plan->snap, place)) {
        reply_fail(reply, "%s is not drained; \"drain\" lists what is", name);
        return;
    }
    log_line(service->log, LEVEL_MILESTONE, "No longer draining %s", name);
    add_event(service, plan->snap, place, "undrained",
              is_all ? "Nothing is drained any more" : "No longer drained");
    reply_line(reply, "Routes may use %s again.", name);
    scheduler_request(&service->manager->scheduler, replan);
    if (console_save_hold(service, reply))
        console_sweep_and_send(service, replan, reply);
}
