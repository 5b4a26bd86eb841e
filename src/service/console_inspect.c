/* Commands that read the published plan. */
#include "service/console.h"

#include <string.h>

#include "base/budget.h"
#include "base/error.h"
#include "base/file.h"
#include "fabric/lookup.h"
#include "report/topology_text.h"

#define PATTERN_TIME_LIMIT MILLISECONDS(200)

static void querylid(void *service, char **words, Reply *reply)
{
    const Plan *plan = console_require_plan(service, reply);
    if (!plan)
        return;
    char *end;
    uint64_t lid = g_ascii_strtoull(words[0], &end, 0);
    const Port *owner = *end || lid > UINT16_MAX ? NULL : plan_port(plan, (Lid)lid);
    if (!owner) {
        reply_fail(reply, "no port has the LID %s", words[0]);
        return;
    }
    const Snapshot *snap = plan->snap;
    const Node *node = port_node(snap, owner);
    g_autofree char *name = snapshot_name_port(snap, owner);
    reply_line(reply, "LID %" PRIu64 ": %s %s, port GUID " GUID_FMT, lid, node_type_name(node),
               name, owner->guid);
    json_object_update_new(reply->result, json_port(snap, owner));
    reply_set(reply, "type", json_string(node_type_name(node)));
    reply_set(reply, "port_guid", json_guid(owner->guid));
    reply_set(reply, "lid", json_integer(plan_lid(plan, owner)));
    reply_set(reply, "links", json_array());
    for_each_port (port, snap, node) {
        if (port->peer == NO_ID)
            continue;
        g_autofree char *peer = snapshot_name_port(snap, port_peer(snap, port));
        reply_line(reply, "  port %3u  %-6s to %s", port->number, link_rate_name(port->rate).text,
                   peer);
        reply_append(reply, "links",
                     json_pack("{s:i, s:o, s:o}", "port", port->number, "rate",
                               json_rate(port->rate), "peer",
                               json_port(snap, port_peer(snap, port))));
    }
    reply_send(reply);
}

enum { WIDEST_LINK = 12 };

typedef struct {
    unsigned in_state[PORT_ACTIVE + 1], at_rate[WIDEST_LINK + 1][N_SPEEDS];
} PortCounts;

static void report_count(Reply *reply, const char *kind, const char *name, unsigned count)
{
    if (!count)
        return;
    reply_line(reply, "%8u %s", count, name);
    json_object_set_new(json_object_get(reply->result, kind), name, json_integer(count));
}

static void report_counts(Reply *reply, const PortCounts *counts)
{
    reply_set(reply, "states", json_object());
    reply_set(reply, "rates", json_object());
    for (PortState state = PORT_UNKNOWN; state <= PORT_ACTIVE; state++)
        report_count(reply, "states", port_state_name(state), counts->in_state[state]);
    for (LinkRate rate = {0}; rate.lanes <= WIDEST_LINK; rate.lanes++)
        for (rate.speed = SDR; rate.speed < N_SPEEDS; rate.speed++)
            report_count(reply, "rates", link_rate_name(rate).text,
                         counts->at_rate[rate.lanes][rate.speed]);
}

static void portstatus(void *data, char **words, Reply *reply)
{
    static const char *const types[] = {"ca", "switch", "router", NULL};
    const Service *service = data;
    if (words[0] && !g_strv_contains(types, words[0])) {
        reply_fail(reply, "expected ca, switch or router, not \"%s\"", words[0]);
        return;
    }
    PortCounts counts = {0};
    for_each_device (device, &service->manager->subnet.inventory) {
        if (words[0] && strcmp(words[0], types[device->type - NODE_ADAPTER]) != 0)
            continue;
        for_each_device_port (port, device) {
            counts.in_state[device_port_state(port)] += port->is_read;
            if (device_port_state(port) < PORT_INIT)
                continue;
            LinkRate rate = link_rate_active(port->info, device_port_capabilities(port));
            counts.at_rate[rate.lanes][rate.speed]++;
        }
    }
    report_counts(reply, &counts);
    reply_send(reply);
}

typedef struct {
    unsigned n_lids[UINT8_MAX + 1]; /* by port: the host LIDs that it forwards */
    unsigned least, most;           /* over the trunks */
} Balance;

static bool has_hosts(const Snapshot *snap, const Node *node)
{
    for_each_port (port, snap, node) {
        if (port_carries(port) && !port_on_switch(snap, port_peer(snap, port)))
            return true;
    }
    return false;
}

static bool is_trunk(const Snapshot *snap, const Port *port)
{
    return port_carries(port) && port_is_trunk(snap, port);
}

static Balance measure_balance(const Plan *plan, const Node *node)
{
    Balance balance = {.least = UINT_MAX};
    const uint8_t *row = routing_row(plan->routing, (size_t)(node - plan->snap->nodes));
    for (size_t lid = 0; lid < plan->routing->n_lids; lid++)
        balance.n_lids[row[lid]] += plan->routing->exits[lid].port != 0;
    for_each_port (port, plan->snap, node) {
        if (is_trunk(plan->snap, port)) {
            balance.least = MIN(balance.least, balance.n_lids[port->number]);
            balance.most = MAX(balance.most, balance.n_lids[port->number]);
        }
    }
    balance.least = MIN(balance.least, balance.most);
    return balance;
}

static void report_balance(const Plan *plan, const Node *node, const Balance *balance, bool by_port,
                           Reply *reply)
{
    json_t *ports = json_object();
    reply_line(reply, "\"%s\" (" GUID_FMT "): %u to %u host LIDs on each trunk", node->description,
               node->guid, balance->least, balance->most);
    for_each_port (port, plan->snap, node) {
        if (!by_port || !is_trunk(plan->snap, port))
            continue;
        g_autofree char *number = g_strdup_printf("%u", port->number);
        reply_line(reply, "  port %3s  %u", number, balance->n_lids[port->number]);
        json_object_set_new(ports, number, json_integer(balance->n_lids[port->number]));
    }
    reply_append(reply, "switches",
                 json_pack("{s:o, s:s, s:i, s:i, s:o}", "guid", json_guid(node->guid),
                           "description", node->description, "least", balance->least, "most",
                           balance->most, "ports", ports));
}

/* Above the leaves, trunks up and trunks down rightly differ, so only a named switch is shown
 * there. */
static bool write_balance(const Plan *plan, const char *name, bool by_port, Reply *reply,
                          GError **error)
{
    const Node *only = name ? snapshot_lookup(plan->snap, name, error) : NULL;
    if (name && !only)
        return false;
    if (only && only->type != NODE_SWITCH)
        return error_set(error, ERR_INVALID, "%s is not a switch", name);
    reply_set(reply, "switches", json_array());
    for (const Node *node = plan->snap->nodes; node < plan->snap->nodes + plan->snap->n_switches;
         node++) {
        if (only ? node != only : !has_hosts(plan->snap, node))
            continue;
        Balance balance = measure_balance(plan, node);
        if (only || balance.most > balance.least + 1)
            report_balance(plan, node, &balance, by_port, reply);
    }
    if (!reply->text->len)
        reply_line(reply, "Every switch with hosts uses its trunks evenly.");
    return true;
}

static bool write_switchbalance(FabricView *view, char **words, Reply *reply, GError **error)
{
    bool verbose = words[0] && strcmp(words[0], "verbose") == 0;
    return write_balance(view->plan, words[verbose], verbose, reply, error);
}

static bool write_lidbalance(FabricView *view, char **words, Reply *reply, GError **error)
{
    return write_balance(view->plan, words[0], true, reply, error);
}

static bool list_matching_ports(const Snapshot *snap, const GRegex *pattern, Reply *reply,
                                GError **error)
{
    Micros deadline = thread_cpu_time() + PATTERN_TIME_LIMIT;
    reply_set(reply, "port_guids", json_array());
    for (size_t i = 0; i < snap->n_end_ports; i++) {
        const Port *port = &snap->ports[snap->end_ports[i]];
        if (g_regex_match(pattern, port_node(snap, port)->description, 0, NULL)) {
            reply_line(reply, GUID_FMT, port->guid);
            reply_append(reply, "port_guids", json_guid(port->guid));
        }
        if (thread_cpu_time() > deadline)
            return error_set(error, ERR_LIMIT, "the pattern takes longer than the limit of 0.2 s");
    }
    return true;
}

static const char *file_among(char **words)
{
    return g_strv_length(words) > 2 && strcmp(words[0], "file") == 0 ? words[1] : NULL;
}

static bool write_port_guids(FabricView *view, char **words, Reply *reply, GError **error)
{
    const char *file = file_among(words);
    if (file && !g_path_is_absolute(file))
        return error_set(error, ERR_INVALID, "the manager writes the file, so give its whole path");
    g_autofree char *any = g_strjoinv("|", words + (file ? 2 : 0));
    g_autoptr(GRegex) pattern = g_regex_new(any, 0, 0, error);
    return pattern && list_matching_ports(view->plan->snap, pattern, reply, error) &&
           (!file || file_replace(file, reply->text->str, reply->text->len, 0644, error));
}

static bool write_topology(FabricView *view, char **words G_GNUC_UNUSED, Reply *reply,
                           GError **error G_GNUC_UNUSED)
{
    topology_text_write(&(Output){.text = reply->text, .fd = -1}, view->plan);
    reply_set(reply, "topology", json_stringn_nocheck(reply->text->str, reply->text->len));
    return true;
}

static void switchbalance(void *service, char **words, Reply *reply)
{
    console_off_the_loop(service, write_switchbalance, words, reply);
}

static void lidbalance(void *service, char **words, Reply *reply)
{
    console_off_the_loop(service, write_lidbalance, words, reply);
}

static void dump_portguid(void *service, char **words, Reply *reply)
{
    if (!file_among(words) || reply_require_right_to_change(reply))
        console_off_the_loop(service, write_port_guids, words, reply);
}

static void topology(void *service, char **words, Reply *reply)
{
    console_off_the_loop(service, write_topology, words, reply);
}

const Command console_inspect_commands[] = {
    {"querylid", "LID", 1, 1, false, "The node with this LID, and its links.", querylid},
    {"portstatus", "[ca|switch|router]", 0, 1, false, "Ports counted by state and by rate.",
     portstatus},
    {"switchbalance", "[verbose] [SWITCH]", 0, 2, false, "Leaves that use their trunks unevenly.",
     switchbalance},
    {"lidbalance", "[SWITCH]", 0, 1, false, "The same, port by port.", lidbalance},
    {"dump_portguid", "[file FILE] REGEX...", 1, UINT_MAX, false,
     "The port GUIDs of nodes whose description matches.", dump_portguid},
    {"topology", "", 0, 0, false, "The fabric, as ibnetdiscover would print it.", topology},
    {0},
};
