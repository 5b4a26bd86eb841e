#include "service/dry_run.h"

#include <string.h>

#include "service/console.h"
#include "service/rehearsal.h"
#include "wire/registry.h"

#define LABEL "%-12s"
enum { MOST_LISTED = 20 };

/* What can change, and on how many ports or switches it does. */
static const struct {
    unsigned attribute;
    Field field; /* of PortInfo; 0 for a whole table */
    const char *key, *name;
} changes[] = {
    {ATTR_PKEY_TABLE, 0, "pkey_tables", "P_Key tables"},
    {ATTR_SL2VL, 0, "sl2vl_tables", "SL2VL tables"},
    {ATTR_VL_ARBITRATION, 0, "vlarb_tables", "VL arbitration tables"},
    {ATTR_MFT, 0, "multicast_tables", "multicast tables"},
    {ATTR_GUID_INFO, 0, "alias_guids", "alias GUIDs"},
    {ATTR_SWITCH_INFO, 0, "switch_settings", "table tops or packet lifetime"},
    {ATTR_PORT_INFO, PORT_STATE, "port_state", "PortState"},
    {ATTR_PORT_INFO, PORT_CLIENT_REREGISTER, "client_reregister", "ClientReregister"},
    {ATTR_PORT_INFO, PORT_SM_LID, "sm_lid", "MasterSMLID"},
    {ATTR_PORT_INFO, PORT_SM_SL, "sm_sl", "MasterSMSL"},
    {ATTR_PORT_INFO, PORT_GID_PREFIX, "subnet_prefix", "GID prefix"},
    {ATTR_PORT_INFO, PORT_LMC, "lmc", "LMC"},
    {ATTR_PORT_INFO, PORT_M_KEY, "m_key", "M_Key"},
    {ATTR_PORT_INFO, PORT_M_KEY_LEASE, "m_key_lease", "M_Key lease"},
    {ATTR_PORT_INFO, PORT_M_KEY_PROTECTION, "m_key_protection", "M_Key protection"},
    {ATTR_PORT_INFO, PORT_PKEY_ENFORCEMENT, "pkey_enforcement", "P_Key enforcement"},
    {ATTR_PORT_INFO, PORT_NEIGHBOR_MTU, "mtu", "NeighborMTU"},
    {ATTR_PORT_INFO, PORT_OPERATIONAL_VLS, "operational_vls", "OperationalVLs"},
    {ATTR_PORT_INFO, PORT_VL_HIGH_LIMIT, "vl_high_limit", "VLHighLimit"},
    {ATTR_PORT_INFO, PORT_HOQ_LIFE, "hoq_life", "HOQLife"},
    {ATTR_PORT_INFO, PORT_VL_STALL_COUNT, "vl_stall_count", "VLStallCount"},
    {ATTR_PORT_INFO, PORT_SUBNET_TIMEOUT, "subnet_timeout", "SubnetTimeout"},
    {ATTR_PORT_INFO, PORT_PHY_ERROR_THRESHOLD, "phy_error_threshold", "LocalPhyErrors"},
    {ATTR_PORT_INFO, PORT_OVERRUN_THRESHOLD, "overrun_threshold", "OverrunErrors"},
};

struct DryRun {
    Rehearsal rehearsal;
    Manager *manager;
    Reply *reply;
    GHashTable *changed[G_N_ELEMENTS(changes)]; /* sets of DevicePorts, which are never followed */
    json_int_t n_blocks, n_host_routes, n_other_routes;
};

/* Only an entry that led somewhere can move. */
static void count_routes(DryRun *run, const Device *device, uint32_t block, const uint8_t *entries)
{
    const Plan *plan = sweep_plan(run->manager->scheduler.sweep);
    size_t first = block * LFT_BLOCK_SIZE, top = get16(device->switch_info, SWITCH_LFT_TOP);
    run->n_blocks++;
    for (size_t lid = first; device->was_live && lid < first + LFT_BLOCK_SIZE && lid <= top;
         lid++) {
        const Port *owner = plan_port(plan, (Lid)lid);
        uint8_t old = device->unicast.entries[lid];
        if (owner && owner->live && old != LFT_DROP && old != entries[lid - first])
            ++*(port_on_switch(plan->snap, owner) ? &run->n_other_routes : &run->n_host_routes);
    }
}

static bool changes_field(const DevicePort *port, Field field, const uint8_t *info)
{
    if (field == PORT_STATE || field == PORT_CLIENT_REREGISTER)
        return get8(info, field);
    return get64(info, field) != (field == PORT_M_KEY ? port->m_key : get64(port->info, field));
}

static void note_set(void *data, const DevicePort *port, const uint8_t *mad)
{
    DryRun *run = data;
    const uint8_t *contents = mad + SMP_DATA_AT;
    unsigned attribute = get16(mad, MAD_ATTRIBUTE);
    if (attribute == ATTR_LFT)
        count_routes(run, port->device, get32(mad, MAD_MODIFIER), contents);
    if (attribute == ATTR_SWITCH_INFO && get8(contents, SWITCH_PORT_STATE_CHANGE))
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(changes); i++)
        if (changes[i].attribute == attribute &&
            (!changes[i].field || changes_field(port, changes[i].field, contents)))
            g_hash_table_add(run->changed[i], (void *)port);
}

static void report_fabric(const Manager *manager, const Snapshot *snap, Reply *reply)
{
    int n_hosts = (int)(snap->n_end_ports - snap->n_switches);
    reply_line(reply, LABEL "%s (" GUID_FMT ")", "Port", manager->transport->name,
               manager->election.own_guid);
    reply_line(reply, LABEL "%d hosts, %u switches", "Fabric", n_hosts, snap->n_switches);
    reply_set(reply, "guid", json_guid(manager->election.own_guid));
    reply_set(reply, "hosts", json_integer(n_hosts));
    reply_set(reply, "switches", json_integer(snap->n_switches));
}

static void report_managers(const Election *election, Reply *reply)
{
    reply_set(reply, "master", json_null());
    reply_set(reply, "managers", json_array());
    if (!election->rivals->len)
        reply_line(reply, LABEL "none", "Manager");
    for (size_t i = 0; i < election->rivals->len; i++) {
        const Rival *rival = &g_array_index(election->rivals, Rival, i);
        const char *outcome =
            rival->state == SM_SILENT            ? "it does not answer"
            : !rival->shares_our_key             ? "it has another sm_key, and would be ignored"
            : rival->guid == election->own_guid  ? "it has this port, and must be stopped first"
            : rival_outranks_us(rival, election) ? "it outranks this one"
                                                 : "this one outranks it";
        reply_line(reply, LABEL GUID_FMT ", %s, priority %u; %s", "Manager", rival->guid,
                   sm_state_name(rival->state), rival->priority, outcome);
        reply_append(reply, "managers",
                     json_pack("{s:o, s:s, s:i, s:b}", "guid", json_guid(rival->guid), "state",
                               sm_state_name(rival->state), "priority", rival->priority, "same_key",
                               rival->shares_our_key));
        if (rival->state == SM_MASTER)
            reply_set(reply, "master", json_guid(rival->guid));
    }
}

static void report_lids(const Plan *plan, Reply *reply)
{
    const Snapshot *snap = plan->snap;
    g_autoptr(GString) listed = g_string_new(NULL);
    int n_kept = 0, n_new = 0, n_changed = 0;
    reply_set(reply, "changed_lids", json_array());
    for (size_t i = 0; i < snap->n_end_ports; i++) {
        const Port *port = &snap->ports[snap->end_ports[i]];
        Lid planned = plan_lid(plan, port);
        bool had_one = port->lid != LID_NONE && port->lid < LID_FIRST_MULTICAST;
        n_kept += had_one && planned == port->lid;
        n_new += !had_one && planned;
        if (!had_one || !planned || planned == port->lid)
            continue;
        g_autofree char *name = snapshot_name_port(snap, port);
        if (n_changed++ < MOST_LISTED)
            g_string_append_printf(listed, LABEL "%s: %u becomes %u%s\n", "", name, port->lid,
                                   planned, port->live ? ", which breaks its connections" : "");
        reply_append(reply, "changed_lids",
                     json_pack("{s:o, s:i, s:i, s:b}", "port", json_port(snap, port), "from",
                               port->lid, "to", planned, "live", port->live));
    }
    reply_line(reply, LABEL "%d kept, %d new, %d changed", "LIDs", n_kept, n_new, n_changed);
    g_string_append(reply->text, listed->str);
    reply_set(reply, "kept_lids", json_integer(n_kept));
    reply_set(reply, "new_lids", json_integer(n_new));
}

static void report_routes(const DryRun *run, const Routing *routing, Reply *reply)
{
    const char *flaw = routing->adoption.flaw;
    reply_line(reply,
               LABEL "%s engine; %lld to hosts and %lld to switches move; %lld blocks to write",
               "Routes", engine_name(routing->engine), run->n_host_routes, run->n_other_routes,
               run->n_blocks);
    if (flaw)
        reply_line(reply, LABEL "the switches' tables have %s", "", flaw);
    json_object_update_new(reply->result,
                           json_pack("{s:s, s:I, s:I, s:I, s:s?}", "engine",
                                     engine_name(routing->engine), "moved_host_routes",
                                     run->n_host_routes, "moved_switch_routes", run->n_other_routes,
                                     "table_blocks", run->n_blocks, "table_flaw", flaw));
}

static void report_changes(const DryRun *run, Reply *reply)
{
    json_t *counts = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(changes); i++) {
        unsigned count = g_hash_table_size(run->changed[i]);
        json_object_set_new(counts, changes[i].key, json_integer(count));
        if (count)
            reply_line(reply, LABEL "%s on %u %s", "Sets", changes[i].name, count,
                       changes[i].field ? "ports" : "nodes");
    }
    reply_set(reply, "changes", counts);
}

static void report(void *data, bool settled)
{
    DryRun *run = data;
    const Manager *manager = run->manager;
    const Plan *plan = sweep_plan(manager->scheduler.sweep);
    Reply *reply = g_steal_pointer(&run->reply);
    if (!plan || !settled) {
        reply_fail(reply, manager->scheduler.port_is_down
                              ? "the port is down, so there is no fabric to look at"
                              : "no sweep could finish; -f stderr shows why");
        return;
    }
    reply_line(reply, "Nothing has been written. This is what becoming master would change.");
    report_fabric(manager, plan->snap, reply);
    report_managers(&manager->election, reply);
    report_lids(plan, reply);
    report_routes(run, plan->routing, reply);
    report_changes(run, reply);
    console_report_troubles(manager, reply);
    reply_send(reply);
}

DryRun *dry_run_start(const ManagerSetup *setup, Reply *reply)
{
    g_assert(setup->config->dry_run);
    g_autoptr(DryRun) run = g_new0(DryRun, 1);
    for (size_t i = 0; i < G_N_ELEMENTS(changes); i++)
        run->changed[i] = g_hash_table_new(NULL, NULL);
    rehearsal_init(&run->rehearsal, setup->transport, setup->clock, note_set, run);
    ManagerSetup rehearsed = *setup;
    rehearsed.transport = &run->rehearsal.transport;
    g_autoptr(GError) error = NULL;
    run->manager = manager_new(&rehearsed, &error);
    if (!run->manager) {
        reply_fail(reply, "%s", error->message);
        return NULL;
    }
    run->rehearsal.inventory = &run->manager->subnet.inventory;
    run->reply = reply;
    scheduler_await(&run->manager->scheduler, report, run);
    return g_steal_pointer(&run);
}

void dry_run_free(DryRun *run)
{
    g_clear_pointer(&run->manager, manager_free);
    rehearsal_clear(&run->rehearsal);
    for (size_t i = 0; i < G_N_ELEMENTS(changes); i++)
        g_hash_table_unref(run->changed[i]);
    g_free(run);
}
