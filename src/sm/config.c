#include "sm/config.h"

#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "http/server.h"
#include "sm/qos_options.h"
#include "transport/requests.h"
#include "wire/rate.h"

static bool parse_engines(const Option *option, const char *text, void *field, GError **error)
{
    return engine_names_check(text, error) && option_text.parse(option, text, field, error);
}

static char *format_text(const Option *option, const void *field)
{
    return option_text.format(option, field);
}

static bool parse_more_verbose(const Option *option G_GNUC_UNUSED, const char *text G_GNUC_UNUSED,
                               void *field, GError **error G_GNUC_UNUSED)
{
    uint64_t *levels = field;
    *levels = (*levels << 1 | 1) & UINT8_MAX;
    return true;
}

/* Of OpenSM's debugging switches only 0 does anything here. */
static bool parse_debug(const Option *option, const char *text, void *ignore_other_sm,
                        GError **error)
{
    uint64_t number;
    if (!option_number.parse(option, text, &number, error))
        return false;
    *(bool *)ignore_other_sm |= number == 0;
    return true;
}

static bool parse_address(const Option *option, const char *text, void *field, GError **error)
{
    struct sockaddr_storage address;
    return (strcmp(text, "(null)") == 0 || http_parse_address(text, &address, error)) &&
           option_text.parse(option, text, field, error);
}

/* NVIDIA's manager takes a list of ports on one fabric, of which any will do. */
static bool parse_first_guid(const Option *option, const char *text, void *field, GError **error)
{
    g_autofree char *first = g_strchomp(g_strndup(text, strcspn(text, ",")));
    return option_hex.parse(option, first, field, error);
}

static char *format_hex(const Option *option, const void *field)
{
    return option_hex.format(option, field);
}

static const OptionType option_first_guid = {parse_first_guid, format_hex, false};
static const OptionType option_address = {parse_address, format_text, true};
static const OptionType option_engines = {parse_engines, format_text, true};
static const OptionType option_more_verbose = {parse_more_verbose, NULL, false};
static const OptionType option_debug = {parse_debug, NULL, false};
static const char *const console_modes[] = {"off", "local", "loopback", "socket", NULL};
static const char *const enforcements[] = {"off", "in", "out", "both", NULL};

#define FIELD(field, kind) .offset = offsetof(SmConfig, field), .type = &option_##kind
#define SETTING(field, kind, text) .key = #field, FIELD(field, kind), .preset = (text)
#define FLAG(short_name, name, value) .letter = (short_name), .flag = (name), .value_name = (value)
#define SWITCH(short_name, name, value)                                                            \
    .letter = (short_name), .flag = (name), .flag_value = (value)
#define NEEDLESS(name, text) .key = (name), .preset = (text), .support = SUPPORT_NEEDLESS
#define IGNORED(name, text) .key = (name), .preset = (text), .support = SUPPORT_NONE
#define UNSAFE(name, text) .key = (name), .preset = (text), .support = SUPPORT_NONE_UNSAFE
#define NO_CONGESTION_CONTROL "Congestion control is not set up."

#define QOS(prefix, kind, field, type, text)                                                       \
    .key = (#prefix #field), FIELD(qos_##kind.field, type), .preset = (text),                      \
    .effect = EFFECT_ON_DEVICES
// clang-format off
#define QOS_ROWS(prefix, kind, ports)                                                              \
    {NEEDLESS(#prefix "max_vls", "0"),                                                             \
     .help = "As in OpenSM, max_op_vls alone limits the lanes on " ports "."},                     \
    {QOS(prefix, kind, high_limit, number_or_unset, "-1"), .max = 255,                             \
     .help = "What high priority may send in a row on " ports ", in 4 KiB; 255 for no limit."},    \
    {QOS(prefix, kind, vlarb_high, arbitration, NULL),                                             \
     .help = "The high-priority table of " ports ", as LANE:WEIGHT,..."},                          \
    {QOS(prefix, kind, vlarb_low, arbitration, NULL),                                              \
     .help = "The low-priority table of " ports ", likewise."},                                    \
    {QOS(prefix, kind, sl2vl, lanes, NULL),                                                        \
     .help = "The lanes of the 16 service levels on " ports "; 15 drops."}
// clang-format on

static const Option rows[] = {
    {.heading = "Starting",
     FIELD(config_file, text),
     FLAG('F', "config", "FILE"),
     .help = "Read settings from FILE, not " OPENSM_DIR "/opensm.conf."},
    {FIELD(create_config, text), FLAG('c', "create-config", "FILE"),
     .help = "Write the settings in force to FILE and exit."},
    {FIELD(check_config, yes_no), SWITCH(0, "check-config", "TRUE"),
     .help = "Check the settings, touch no fabric, and exit."},
    {FIELD(dry_run, yes_no), SWITCH(0, "dry-run", "TRUE"),
     .help = "Read the fabric, write nothing, say what would change, and exit."},
    {FIELD(json, yes_no), SWITCH(0, "json", "TRUE"), .help = "Say that as JSON."},
    {FIELD(once, yes_no), SWITCH('o', "once", "TRUE"), .help = "Configure the fabric and exit."},
    {FIELD(pidfile, text), FLAG('J', "pidfile", "FILE"), .help = "Keep the process id in FILE."},
    {FIELD(version, yes_no), SWITCH(0, "version", "TRUE"), .help = "Print the version."},
    {FIELD(help, yes_no), SWITCH('h', "help", "TRUE"), .help = "Print this help."},
    {SETTING(daemon, yes_no, "FALSE"), SWITCH('B', "daemon", "TRUE"), .effect = EFFECT_AT_RESTART,
     .help = "Run in the background."},

    {.heading = "Addresses",
     SETTING(guid, first_guid, "0"),
     FLAG('g', "guid", "GUID"),
     .effect = EFFECT_AT_RESTART,
     .help = "The local port to use, or the first of a list; 0 takes the first cabled one."},
    {SETTING(subnet_prefix, hex, "0xfe80000000000000"), FLAG(0, "subnet_prefix", "PREFIX"),
     .effect = EFFECT_AT_RESTART, .help = "The upper half of every port's GID."},
    {SETTING(lmc, number, "0"), .max = 7, FLAG('l', "lmc", "N"), .effect = EFFECT_AT_RESTART,
     .help = "Give each host port 2^N LIDs. Changing it renumbers the fabric."},
    {SETTING(lmc_esp0, yes_no, "FALSE"), .effect = EFFECT_AT_RESTART,
     .help = "Give a switch's enhanced port 0 as many LIDs as a host port."},
    {SETTING(reassign_lids, yes_no, "FALSE"), SWITCH('r', "reassign_lids", "TRUE"),
     .effect = EFFECT_AT_RESTART,
     .help = "Number the fabric anew at start, which breaks connections."},
    {NEEDLESS("honor_guid2lid_file", "FALSE"), SWITCH('x', "honor_guid2lid", "TRUE"),
     .help = "Saved LIDs always count, and one that is in use always stays."},
    {SETTING(sm_sl, number, "0"), .max = 15, .effect = EFFECT_ON_DEVICES, FLAG(0, "sm_sl", "SL"),
     .help = "The service level on which hosts reach the manager."},

    {.heading = "Mastership",
     SETTING(sm_priority, number, "0"),
     .max = 15,
     FLAG('p', "priority", "N"),
     .help = "0 to 15. The highest becomes master; a tie goes to the lower GUID."},
    {SETTING(sminfo_polling_timeout, number, "500"), .min = 1, .max = 3600000,
     .help =
         "Milliseconds between a standby's polls of the master; it polls at least twice a second."},
    {SETTING(polling_retry_number, number, "3"), .max = 1000,
     .help = "A standby bears this many such periods of silence, and at least 1.5 s."},
    {SETTING(sm_inactive, yes_no, "FALSE"), SWITCH('I', "inactive", "TRUE"),
     .effect = EFFECT_AT_RESTART, .help = "Do nothing until a master says to stand by."},
    {SETTING(ignore_other_sm, yes_no, "FALSE"),
     .help = "Be master whoever else is. For tests only."},

    {.heading = "Keys",
     SETTING(sm_key, hex, "1"),
     .secret = true,
     FLAG('k', "smkey", "KEY"),
     .help = "Managers that show another key are ignored."},
    {SETTING(sa_key, hex, "1"), .secret = true, .help = "Queries with this key are trusted."},
    {SETTING(m_key, hex, "0"), .secret = true, .effect = EFFECT_ON_DEVICES,
     .help = "The key without which no port can be reconfigured; 0 for none."},
    {SETTING(m_key_lease_period, number, "0"), .max = UINT16_MAX, .effect = EFFECT_ON_DEVICES,
     .help = "Seconds without the key after which a port drops its protection; 0 for never."},
    {SETTING(m_key_protection_level, number, "0"), .max = 3, .effect = EFFECT_ON_DEVICES,
     .help = "Without the key: 0 anyone reads, the key too; 1 anyone reads the rest; 2 and 3 "
             "nobody reads."},
    {SETTING(m_key_lookup, yes_no, "TRUE"),
     .help = "Try the keys that were saved for a port, and not m_key alone."},

    {.heading = "Sweeping",
     SETTING(sweep_interval, number, "10"),
     .max = 86400,
     FLAG('s', "sweep", "SECONDS"),
     .help = "Seconds between checks of every switch; 0 relies on traps alone."},
    {SETTING(sweep_on_trap, yes_no, "TRUE"),
     .help = "Look at a device as soon as it reports a change."},
    {SETTING(force_heavy_sweep, yes_no, "FALSE"), .help = "Read every port at each timed sweep."},
    {SETTING(link_hold_down, number, "5"), .max = 3600,
     .help = "Seconds that a trunk must stay up before routes use it; doubles with each flap."},
    {SETTING(expected_topology_file, text, NULL),
     .help = "ibnetdiscover output that held equipment's cabling is checked against."},
    {SETTING(babbling_port_policy, yes_no, "FALSE"),
     .help = "Disable a switch port that keeps raising traps."},
    {NEEDLESS("exit_on_fatal", "TRUE"), SWITCH('y', "stay_on_fatal", "FALSE"),
     .help = "No fault of the fabric ends the manager."},

    {.heading = "Routing",
     SETTING(routing_engine, engines, "auto"),
     FLAG('R', "routing_engine", "NAME"),
     .help = "auto, tree, graph, grid or file, or any of OpenSM's or NVIDIA's names."},
    {SETTING(routing_threads_num, number, "0"), .max = 256,
     .help = "Threads for routing; 0 is one for each CPU, up to 16."},
    {SETTING(root_guid_file, text, NULL), FLAG('a', "root_guid_file", "FILE"),
     .help = "The top switches of a tree, a GUID on each line."},
    {SETTING(cn_guid_file, text, NULL), FLAG('u', "cn_guid_file", "FILE"),
     .help = "The ports of compute nodes, a GUID on each line."},
    {SETTING(io_guid_file, text, NULL), FLAG('G', "io_guid_file", "FILE"),
     .help = "The ports of I/O nodes, whose routes are balanced among themselves."},
    {SETTING(guid_routing_order_file, text, NULL), FLAG('X', "guid_routing_order_file", "FILE"),
     .help = "Ports to route first, in this order."},
    {SETTING(lfts_file, text, NULL), FLAG('U', "lfts_file", "FILE"),
     .help = "The tables that the file engine loads."},
    {SETTING(torus_config, text, OPENSM_DIR "/torus-2QoS.conf"), FLAG(0, "torus_config", "FILE"),
     .help = "The shape and seeds of a torus or mesh."},
    {SETTING(hop_weights_file, text, NULL), FLAG('w', "hop_weights_file", "FILE"),
     .help = "Switch ports that count as so many times slower, and so get fewer routes."},
    {SETTING(port_search_ordering_file, text, NULL), FLAG('O', "port_search_ordering_file", "FILE"),
     .help = "The order of each switch's ports, which gives dor its dimensions."},
    {FIELD(port_search_ordering_file, text), FLAG(0, "dimn_ports_file", "FILE"),
     .help = "An old name of -O."},
    {.key = "dimn_ports_file", .support = SUPPORT_NONE, .help = "Use port_search_ordering_file."},
    {NEEDLESS("use_ucast_cache", "FALSE"), SWITCH('A', "ucast_cache", "TRUE"),
     .help = "A route that still works never moves."},
    {NEEDLESS("connect_roots", "FALSE"), SWITCH('z', "connect_roots", "TRUE"),
     .help = "Every switch always reaches every other."},
    {NEEDLESS("max_reverse_hops", "0"), FLAG('H', "max_reverse_hops", "N"),
     .help = "Every host always reaches every other."},
    {NEEDLESS("scatter_ports", "0"), FLAG(0, "scatter-ports", "SEED"),
     .help = "Load is always balanced over whole paths."},
    {NEEDLESS("port_shifting", "FALSE"), SWITCH(0, "port-shifting", "TRUE"),
     .help = "Load is always balanced over whole paths."},
    {NEEDLESS("quasi_ftree_indexing", "FALSE"),
     .help = "Leaves are always ordered by their common ancestors."},
    {NEEDLESS("avoid_throttled_links", "FALSE"), .help = "Balance always weighs link rates."},
    {NEEDLESS("nue_max_num_vls", "1"), FLAG(0, "nue_max_num_vls", "N"),
     .help = "Routes fit the lanes that max_op_vls allows."},
    {NEEDLESS("nue_include_switches", "FALSE"),
     .help = "Traffic of switches is always verified too."},

    {.heading = "Partitions",
     SETTING(partition_config_file, text, OPENSM_DIR "/partitions.conf"),
     FLAG('P', "Pconfig", "FILE"),
     .help = "The partitions and their members."},
    {SETTING(part_enforce, choice, "both"), .choices = enforcements,
     FLAG('Z', "part_enforce", "WAY"), .effect = EFFECT_ON_DEVICES,
     .help = "Which way switch ports that face hosts check keys: both, in, out or off."},
    {SETTING(no_partition_enforcement, yes_no, "FALSE"), SWITCH('N', "no_part_enforce", "TRUE"),
     .effect = EFFECT_ON_DEVICES, .help = "The same as part_enforce off."},
    {SETTING(allow_both_pkeys, yes_no, "FALSE"), SWITCH('W', "allow_both_pkeys", "TRUE"),
     .effect = EFFECT_ON_DEVICES,
     .help = "Let a port hold the full and the limited key of a partition."},
    {NEEDLESS("keep_pkey_indexes", "TRUE"), .help = "A key never moves to another index."},

    {.heading = "Quality of service",
     SETTING(qos, yes_no, "FALSE"),
     SWITCH('Q', "qos", "TRUE"),
     .effect = EFFECT_ON_DEVICES,
     .help = "Write the lane tables below, and use the policy file."},
    {SETTING(qos_policy_file, text, OPENSM_DIR "/qos-policy.conf"),
     FLAG('Y', "qos_policy_file", "FILE"), .help = "Which paths get which service level."},
    QOS_ROWS(qos_, all, "ports"),
    QOS_ROWS(qos_ca_, ca, "host ports"),
    QOS_ROWS(qos_sw0_, sw0, "a switch's port 0"),
    QOS_ROWS(qos_swe_, swe, "a switch's other ports"),
    QOS_ROWS(qos_rtr_, rtr, "router ports"),
    {SETTING(use_optimized_slvl, yes_no, "FALSE"),
     .help = "Write a switch's lane map with one request, where it allows that."},
    {SETTING(suppress_sl2vl_mad_status_errors, yes_no, "FALSE"),
     .help = "Do not log ports that refuse their lane map."},

    {.heading = "Requests",
     SETTING(max_wire_smps, number, "16"),
     .max = UINT32_MAX,
     FLAG('n', "maxsmps", "N"),
     .help = "Requests in flight in all; 0, or more than 128, means 128."},
    {SETTING(max_wire_smps_per_device, number, "2"), .min = 1, .max = MOST_REQUESTS_IN_FLIGHT,
     .help = "Requests in flight to one device."},
    {SETTING(transaction_timeout, number, "200"), .min = 1, .max = 600000,
     FLAG('t', "timeout", "MS"), .help = "Milliseconds to wait for an answer."},
    {SETTING(long_transaction_timeout, number, "500"), .min = 1, .max = 600000,
     .help = "Milliseconds to wait for a switch to take its whole lane map."},
    {SETTING(transaction_retries, number, "3"), .max = 100, FLAG(0, "retries", "N"),
     .help = "Times that an unanswered request is sent again."},

    {.heading = "Ports",
     SETTING(subnet_timeout, number, "18"),
     .max = 31,
     .effect = EFFECT_ON_DEVICES,
     .help = "The longest that a packet may take, as 4.096 us times 2^N."},
    {SETTING(packet_life_time, hex, "0x12"), .max = 31, .effect = EFFECT_ON_DEVICES,
     .help = "The longest that a packet may stay in a switch, coded likewise."},
    {SETTING(head_of_queue_lifetime, hex, "0x12"), .max = 31, .effect = EFFECT_ON_DEVICES,
     .help = "The longest that a packet may wait at the head of a trunk's queue, coded likewise."},
    {SETTING(leaf_head_of_queue_lifetime, hex, "0x10"), .max = 31, .effect = EFFECT_ON_DEVICES,
     .help = "The same for a switch port that faces a host."},
    {SETTING(vl_stall_count, hex, "7"), .max = 7, .effect = EFFECT_ON_DEVICES,
     .help = "Packets dropped in a row after which a trunk's lane counts as stalled."},
    {SETTING(leaf_vl_stall_count, hex, "7"), .max = 7, .effect = EFFECT_ON_DEVICES,
     .help = "The same for a switch port that faces a host."},
    {SETTING(local_phy_errors_threshold, hex, "8"), .max = 15, .effect = EFFECT_ON_DEVICES,
     .help = "Link errors that make a port raise a trap."},
    {SETTING(overrun_errors_threshold, hex, "8"), .max = 15, .effect = EFFECT_ON_DEVICES,
     .help = "Buffer overruns that make a port raise a trap."},
    {SETTING(max_op_vls, number, "5"), .min = 1, .max = 15,
     .help = "Data lanes on links that come up: 1 to 5 stand for 1, 2, 4, 8 and 15."},
    {SETTING(force_link_speed, number, "15"), .max = 15, .effect = EFFECT_ON_DEVICES,
     .help =
         "The speeds up to QDR that ports may train at, as a mask; 15 for all, 0 to leave them."},
    {SETTING(force_link_speed_ext, number, "31"), .max = 31, .effect = EFFECT_ON_DEVICES,
     .help = "The same from FDR up; 31 for all, 30 for none."},
    {SETTING(force_link_width, number, "255"), .max = 255, .effect = EFFECT_ON_DEVICES,
     .help = "The same for widths; 255 for all."},
    {IGNORED("fdr10", "1"),
     .help = "FDR10 needs a vendor's attribute, so ports keep their own setting."},

    {.heading = "Subnet administration",
     SETTING(max_rate_enum, number, "63"),
     .min = RATE_CODE_SLOWEST,
     .max = 63,
     .help = "The highest rate code in path records, for hosts with old drivers."},
    {SETTING(use_original_extended_sa_rates_only, yes_no, "FALSE"),
     .help = "The same as max_rate_enum 18."},
    {SETTING(max_msg_fifo_timeout, number, "10000"), .max = UINT32_MAX,
     .help = "Milliseconds after which a query that still waits is dropped; 0 for never."},
    {SETTING(no_clients_rereg, yes_no, "FALSE"),
     .help = "Do not ask hosts to join their multicast groups again."},
    {SETTING(consolidate_ipv6_snm_req, yes_no, "FALSE"),
     SWITCH(0, "consolidate_ipv6_snm_req", "TRUE"),
     .help = "Put all of a partition's IPv6 solicited-node groups on one MLID."},
    {SETTING(mcgroup_join_validation, yes_no, "TRUE"),
     .help = "Refuse a join that disagrees with the group."},
    {SETTING(ipoib_mcgroup_creation_validation, yes_no, "TRUE"),
     .help = "Refuse a new IPoIB group that disagrees with its broadcast group."},
    {SETTING(sm_assigned_guid, hex, "0"), .max = UINT8_MAX,
     .help = "The fourth byte of the alias GUIDs that the manager makes up."},
    {SETTING(drop_event_subscriptions, yes_no, "FALSE"),
     .help = "End a port's subscriptions and services when it goes away."},
    {SETTING(sa_db_dump, yes_no, "FALSE"),
     .help = "Keep groups, services, aliases and subscriptions in opensm-sa.dump."},
    {SETTING(sa_db_file, text, NULL), FLAG('S', "sadb_file", "FILE"),
     .help = "Load those from FILE at start."},

    {.heading = "Counters",
     SETTING(perfmgr, yes_no, "FALSE"),
     SWITCH(0, "perfmgr", "TRUE"),
     .help = "Read every port's counters at each interval, and clear those that are half full."},
    {SETTING(perfmgr_sweep_time_s, number, "180"), .min = 1, .max = 86400,
     FLAG(0, "perfmgr_sweep_time_s", "SECONDS"), .help = "Seconds between readings."},
    {SETTING(perfmgr_max_outstanding_queries, number, "500"), .min = 1, .max = UINT32_MAX,
     .help = "Requests for counters in flight; more than 32 means 32."},
    {SETTING(perfmgr_ignore_cas, yes_no, "FALSE"), .help = "Read the counters of switches alone."},
    {SETTING(perfmgr_log_errors, yes_no, "TRUE"), .help = "Log each error counter that rises."},
    {SETTING(perfmgr_redir, yes_no, "TRUE"),
     .help = "Follow an agent that redirects its requests."},
    {SETTING(perfmgr_rm_nodes, yes_no, "TRUE"),
     .help = "Forget the counters of nodes that have gone."},
    {SETTING(perfmgr_query_cpi, yes_no, "TRUE"), .help = "Ask each agent which counters it has."},
    {SETTING(perfmgr_xmit_wait_log, yes_no, "FALSE"), .help = "Log ports that wait to transmit."},
    {SETTING(perfmgr_xmit_wait_threshold, number, "65535"), .max = UINT32_MAX,
     .help = "The ticks of waiting between two readings that may mean congestion."},
    {SETTING(event_db_dump_file, text, NULL), .help = "Where dump_counters writes."},
    {SETTING(link_drain_errors, number, "0"), .max = UINT32_MAX,
     .help = "Drain a trunk that can be spared once a port of it has this many errors in an hour; "
             "0 for never."},
    {SETTING(http_listen, address, NULL), FLAG(0, "http_listen", "[ADDRESS:]PORT"),
     .help = "Serve the page, the metrics and JSON here, and read counters for them; a bare port "
             "is on 127.0.0.1."},

    {.heading = "Logs and dumps",
     SETTING(log_file, text, "/var/log/opensm.log"),
     FLAG('f', "log_file", "FILE"),
     .help = "Where to log; also -, stdout or stderr."},
    {SETTING(accum_log_file, yes_no, "TRUE"),
     .help = "Append to the log rather than empty it at start."},
    {FIELD(accum_log_file, yes_no), SWITCH('e', "erase_log_file", "FALSE"),
     .help = "Empty the log at start."},
    {SETTING(log_max_size, number, "0"), .max = UINT32_MAX, FLAG('L', "log_limit", "MB"),
     .help = "Past this many megabytes the log is renamed to FILE.1; 0 for no limit."},
    {SETTING(log_flags, hex, "0x03"), .max = UINT8_MAX, FLAG('D', "D", "MASK"),
     .help = "What to log: 0x01 errors, 0x02 changes, 0x04 detail, 0x40 dumps of all tables."},
    {FIELD(log_flags, more_verbose), SWITCH('v', "verbose", ""), .help = "Log one level more."},
    {FIELD(log_flags, hex), .max = UINT8_MAX, SWITCH('V', "V", "0xff"), .help = "Log everything."},
    {SETTING(log_prefix, text, NULL), FLAG(0, "log_prefix", "TEXT"),
     .help = "Begins each log line."},
    {FIELD(ignore_other_sm, debug), FLAG('d', "debug", "N"),
     .help = "0 sets ignore_other_sm; OpenSM's other numbers do nothing."},
    {NEEDLESS("force_log_flush", "FALSE"), .help = "Each line is always written at once."},
    {SETTING(dump_files_dir, text, "/var/log/"), FLAG(0, "dump_files_dir", "FOLDER"),
     .help = "Where dump files go. OSM_TMP_DIR replaces the default."},
    {SETTING(node_name_map_name, text, NULL),
     .help = "A file of names for nodes, to use in place of their descriptions."},

    {.heading = "Consoles",
     SETTING(console, choice, "off"),
     .choices = console_modes,
     FLAG('q', "console", "MODE"),
     .help = "off; local, on standard input; or loopback or socket, read-only on 127.0.0.1."},
    {SETTING(console_port, number, "10000"), .min = 1, .max = UINT16_MAX,
     FLAG('C', "console-port", "PORT"), .help = "The TCP port of that console."},

    {.heading = "OpenSM's internals",
     NEEDLESS("max_wire_smps2", "4"),
     .help = "A silent device never holds up the others."},
    {NEEDLESS("max_smps_timeout", "600000"), .help = "A silent device never holds up the others."},
    {NEEDLESS("fsync_high_avail_files", "TRUE"), .help = "State files are always synced."},
    {NEEDLESS("use_mfttop", "TRUE"), .help = "MulticastFDBTop is set wherever a switch has it."},
    {NEEDLESS("single_thread", "FALSE"),
     .help = "One thread owns all state; see routing_threads_num."},
    {NEEDLESS("do_mesh_analysis", "FALSE"), SWITCH(0, "do_mesh_analysis", "TRUE"),
     .help = "The engine is chosen to suit the fabric."},
    {NEEDLESS("lid_matrix_dump_file", NULL), FLAG('M', "lid_matrix_file", "FILE"),
     .help = "Distances are computed from the fabric."},
    {NEEDLESS("ids_guid_file", NULL), FLAG('m', "ids_guid_file", "FILE"),
     .help = "Switches are ranked by level and GUID."},
    {NEEDLESS("guid_routing_order_no_scatter", "FALSE"),
     SWITCH(0, "guid_routing_order_no_scatter", "TRUE"), .help = "Nothing is scattered at random."},
    {IGNORED("port_profile_switch_nodes", "FALSE"),
     .help = "Routes to switches carry no weight in the balance."},
    {IGNORED("port_prof_ignore_file", NULL), FLAG('i', "ignore_guids", "FILE"),
     .help = "Every port counts in the balance."},
    {IGNORED("lash_start_vl", "0"), FLAG(0, "lash_start_vl", "N"), .help = "Lanes count from 0."},
    {IGNORED("enable_quirks", "FALSE"),
     .help = "Paths to first-generation adapters keep their full MTU."},
    {IGNORED("disable_multicast", "FALSE"), .help = "Multicast is always served."},
    {IGNORED("per_module_logging_file", "/etc/opensm/per-module-logging.conf"),
     .help = "There is one log level."},
    {IGNORED("prefix_routes_file", "/etc/opensm/prefix-routes.conf"),
     FLAG(0, "prefix_routes_file", "FILE"), .help = "No path leads to another subnet."},
    {IGNORED("event_plugin_name", NULL), .help = "OpenSM's plug-ins are not loaded."},
    {IGNORED("event_plugin_options", NULL), .help = "OpenSM's plug-ins are not loaded."},

    {.heading = "Congestion control",
     IGNORED("congestion_control", "FALSE"),
     SWITCH(0, "congestion_control", "TRUE"),
     .help = NO_CONGESTION_CONTROL},
    {SWITCH(0, "congestion-control", "TRUE"), .support = SUPPORT_NONE,
     .help = NO_CONGESTION_CONTROL},
    {IGNORED("cc_max_outstanding_mads", "500"), .help = NO_CONGESTION_CONTROL},
    {IGNORED("cc_cct", NULL), .help = NO_CONGESTION_CONTROL},
    {IGNORED("cc_sw_cong_setting_control_map", "0"), .help = NO_CONGESTION_CONTROL},
    {IGNORED("cc_sw_cong_setting_victim_mask", "0"), .help = NO_CONGESTION_CONTROL},
    {IGNORED("cc_sw_cong_setting_credit_mask", "0"), .help = NO_CONGESTION_CONTROL},
    {IGNORED("cc_sw_cong_setting_threshold", "0"), .help = NO_CONGESTION_CONTROL},
    {IGNORED("cc_sw_cong_setting_packet_size", "0"), .help = NO_CONGESTION_CONTROL},
    {IGNORED("cc_sw_cong_setting_credit_starvation_threshold", "0"), .help = NO_CONGESTION_CONTROL},
    {IGNORED("cc_sw_cong_setting_marking_rate", "0"), .help = NO_CONGESTION_CONTROL},
    {IGNORED("cc_sw_cong_setting_credit_starvation_return_delay", "0:0"),
     .help = NO_CONGESTION_CONTROL},
    {IGNORED("cc_ca_cong_setting_port_control", "0"), .help = NO_CONGESTION_CONTROL},
    {IGNORED("cc_ca_cong_setting_control_map", "0"), .help = NO_CONGESTION_CONTROL},
    {IGNORED("cc_ca_cong_setting_ccti_timer", "0 0"), .help = NO_CONGESTION_CONTROL},
    {IGNORED("cc_ca_cong_setting_ccti_increase", "0 0"), .help = NO_CONGESTION_CONTROL},
    {IGNORED("cc_ca_cong_setting_trigger_threshold", "0 0"), .help = NO_CONGESTION_CONTROL},
    {IGNORED("cc_ca_cong_setting_ccti_min", "0 0"), .help = NO_CONGESTION_CONTROL},

    {.heading = "Protection that tacet lacks",
     UNSAFE("cc_key", "0"),
     FLAG(0, "cc_key", "KEY"),
     .help = "Any host can change the switches' congestion control."},
    {FLAG(0, "cckey", "KEY"), .support = SUPPORT_NONE_UNSAFE,
     .help = "Any host can change the switches' congestion control."},
    {UNSAFE("cc_key_enable", "0"), .help = "Any host can change the switches' congestion control."},
    {UNSAFE("vs_key_enable", "0"), .help = "No key guards vendor-specific requests."},
    {UNSAFE("n2n_key_enable", "0"), .help = "No key guards node-to-node requests."},
    {UNSAFE("m_key_per_port", "FALSE"),
     .help = "All ports share m_key, so whoever learns one port's key has them all."},
    {UNSAFE("key_mgr_seed", "0"), .help = "No key is derived from a seed."},
    {UNSAFE("allowed_sm_guids", NULL), .help = "Any manager that has sm_key can become master."},
    {UNSAFE("sa_enhanced_trust_model", "FALSE"),
     .help = "Hosts without sa_key can make every query that they can under OpenSM."},
    {UNSAFE("sa_etm_allow_untrusted_proxy_requests", "TRUE"),
     .help = "A host can join a group for another in its partition."},
    {UNSAFE("sa_etm_allow_untrusted_guidinfo_rec", "TRUE"),
     .help = "A host without sa_key can ask for alias GUIDs."},
    {UNSAFE("sa_etm_allow_guidinfo_rec_by_vf", "TRUE"),
     .help = "A virtual function can ask for alias GUIDs."},
    {UNSAFE("sa_etm_max_num_mcgs", "0"), .help = "The built-in limit for each host holds instead."},
    {UNSAFE("sa_etm_max_num_srvcs", "0"),
     .help = "The built-in limit for each host holds instead."},
    {UNSAFE("sa_etm_max_num_event_subs", "0"),
     .help = "The built-in limit for each host holds instead."},
    {UNSAFE("sa_rate_threshold", "0"),
     .help = "Hosts take turns, but none is cut off for asking too often."},
    {NEEDLESS("sa_check_sgid_spoofing", "FALSE"),
     .help = "A requester is known by its LID, and dropped if it shows another port's GID."},
    {UNSAFE("service_name2key_map_file", NULL), .help = "Any host can register any service name."},
    {UNSAFE("topo_config_enabled", "FALSE"),
     .help = "Unlisted equipment is admitted, unless the fabric is on hold."},
    {UNSAFE("tenants_policy_enabled", "FALSE"),
     .help = "Only partitions.conf keeps tenants apart."},
};

const OptionTable sm_options = {rows, G_N_ELEMENTS(rows), sizeof(SmConfig)};

SmConfig *sm_config_new(void)
{
    return options_new(&sm_options);
}

void sm_config_free(SmConfig *config)
{
    g_clear_pointer(&config->policy, policy_unref);
    g_clear_pointer(&config->node_names, node_names_free);
    g_clear_pointer(&config->routes, route_options_unref);
    options_free(&sm_options, config);
}
