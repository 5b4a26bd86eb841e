#include "sm/config.h"

#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "transport/requests.h"
#include "wire/rate.h"

static const char *const engine_names[] = {
    "auto",    "tree",       "minhop",      "updn",     "dnup",   "ftree",    "file",
    "lash",    "dor",        "nue",         "dfsssp",   "sssp",   "pqft",     "chain",
    "dfp",     "dfp2",       "ar_updn",     "ar_ftree", "ar_dor", "ar_torus", "ar_minhop",
    "kdor-hc", "torus-2QoS", "no_fallback", NULL};

static bool parse_engines(const Option *option, const char *text, void *field, GError **error)
{
    g_auto(GStrv) names = g_strsplit_set(text, ", ", -1);
    for (char **name = names; *name; name++) {
        if (!**name || text_index(*name, engine_names) >= 0)
            continue;
        const char *meant = text_nearest(*name, engine_names);
        return error_set(error, ERR_INVALID, "there is no such routing engine; try %s",
                         meant ? meant : "auto");
    }
    return option_text.parse(option, text, field, error);
}

static char *format_engines(const Option *option, const void *field)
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

static const OptionType option_engines = {parse_engines, format_engines, true};
static const OptionType option_more_verbose = {parse_more_verbose, NULL, false};
static const OptionType option_debug = {parse_debug, NULL, false};
static const char *const console_modes[] = {"off", "local", "loopback", "socket", NULL};

#define FIELD(field, kind) .offset = offsetof(SmConfig, field), .type = &option_##kind
#define SETTING(field, kind, text) .key = #field, FIELD(field, kind), .preset = (text)
#define FLAG(short_name, name, value) .letter = (short_name), .flag = (name), .value_name = (value)
#define SWITCH(short_name, name, value)                                                            \
    .letter = (short_name), .flag = (name), .flag_value = (value)

static const Option rows[] = {
    {FIELD(config_file, text), FLAG('F', "config", "FILE"),
     .help = "Read settings from FILE, not /etc/opensm/opensm.conf."},
    {FIELD(create_config, text), FLAG('c', "create-config", "FILE"),
     .help = "Write the settings in force to FILE and exit."},
    {FIELD(check_config, yes_no), SWITCH(0, "check-config", "TRUE"),
     .help = "Check the settings, touch no fabric, and exit."},
    {FIELD(once, yes_no), SWITCH('o', "once", "TRUE"), .help = "Configure the fabric and exit."},
    {FIELD(pidfile, text), FLAG('J', "pidfile", "FILE"), .help = "Keep the process id in FILE."},
    {FIELD(version, yes_no), SWITCH(0, "version", "TRUE"), .help = "Print the version."},
    {FIELD(help, yes_no), SWITCH('h', "help", "TRUE"), .help = "Print this help."},
    {SETTING(daemon, yes_no, "FALSE"), SWITCH('B', "daemon", "TRUE"), .effect = EFFECT_AT_RESTART,
     .help = "Run in the background."},

    {SETTING(guid, hex, "0"), FLAG('g', "guid", "GUID"), .effect = EFFECT_AT_RESTART,
     .help = "The local port to use; 0 takes the first cabled InfiniBand port."},
    {SETTING(subnet_prefix, hex, "0xfe80000000000000"), FLAG(0, "subnet_prefix", "PREFIX"),
     .effect = EFFECT_AT_RESTART, .help = "The upper half of every port's GID."},
    {SETTING(lmc, number, "0"), .max = 7, FLAG('l', "lmc", "N"), .effect = EFFECT_AT_RESTART,
     .help = "Give each host port 2^N LIDs. Changing it renumbers the fabric."},
    {SETTING(reassign_lids, yes_no, "FALSE"), SWITCH('r', "reassign_lids", "TRUE"),
     .effect = EFFECT_AT_RESTART,
     .help = "Number the fabric anew at start, which breaks connections."},
    {SETTING(sm_sl, number, "0"), .max = 15, .effect = EFFECT_ON_DEVICES, FLAG(0, "sm_sl", "SL"),
     .help = "The service level on which hosts reach the manager."},

    {SETTING(sm_priority, number, "0"), .max = 15, FLAG('p', "priority", "N"),
     .help = "0 to 15. The highest becomes master; a tie goes to the lower GUID."},
    {SETTING(sm_key, hex, "1"), .secret = true, FLAG('k', "smkey", "KEY"),
     .help = "Managers that show another key are ignored."},
    {SETTING(sa_key, hex, "1"), .secret = true, .help = "Queries with this key are trusted."},
    {SETTING(sminfo_polling_timeout, number, "1000"), .min = 1, .max = 3600000,
     .help = "Milliseconds between a standby's polls of the master."},
    {SETTING(polling_retry_number, number, "4"), .max = 1000,
     .help = "Polls that the master may miss before a standby looks for it anew."},
    {SETTING(sm_inactive, yes_no, "FALSE"), SWITCH('I', "inactive", "TRUE"),
     .effect = EFFECT_AT_RESTART, .help = "Do nothing until a master says to stand by."},
    {SETTING(ignore_other_sm, yes_no, "FALSE"),
     .help = "Be master whoever else is. For tests only."},

    {SETTING(sweep_interval, number, "10"), .max = 86400, FLAG('s', "sweep", "SECONDS"),
     .help = "Seconds between checks of every switch; 0 relies on traps alone."},
    {SETTING(sweep_on_trap, yes_no, "TRUE"),
     .help = "Look at a device as soon as it reports a change."},
    {SETTING(force_heavy_sweep, yes_no, "FALSE"), .help = "Read every port at each timed sweep."},
    {SETTING(link_hold_down, number, "5"), .max = 3600,
     .help = "Seconds that a trunk must stay up before routes use it; doubles with each flap."},
    {SETTING(expected_topology_file, text, NULL),
     .help = "ibnetdiscover output that held equipment's cabling is checked against."},

    {SETTING(routing_engine, engines, "auto"), FLAG('R', "routing_engine", "NAME"),
     .help = "Any of OpenSM's names is accepted, and the tree engine routes."},
    {SETTING(routing_threads_num, number, "0"), .max = 256,
     .help = "Threads for routing; 0 is one for each CPU, up to 16."},

    {SETTING(max_wire_smps, number, "16"), .max = UINT32_MAX, FLAG('n', "maxsmps", "N"),
     .help = "Requests in flight in all; 0, or more than 128, means 128."},
    {SETTING(max_wire_smps_per_device, number, "2"), .min = 1, .max = MOST_REQUESTS_IN_FLIGHT,
     .help = "Requests in flight to one device."},
    {SETTING(transaction_timeout, number, "200"), .min = 1, .max = 600000,
     FLAG('t', "timeout", "MS"), .help = "Milliseconds to wait for an answer."},
    {SETTING(transaction_retries, number, "3"), .max = 100, FLAG(0, "retries", "N"),
     .help = "Times that an unanswered request is sent again."},

    {SETTING(subnet_timeout, number, "18"), .max = 31, .effect = EFFECT_ON_DEVICES,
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
    {SETTING(max_rate_enum, number, "63"), .min = RATE_CODE_SLOWEST, .max = 63,
     .help = "The highest rate code in path records, for hosts with old drivers."},
    {SETTING(no_clients_rereg, yes_no, "FALSE"),
     .help = "Do not ask hosts to join their multicast groups again."},

    {SETTING(log_file, text, "/var/log/opensm.log"), FLAG('f', "log_file", "FILE"),
     .help = "Where to log; also -, stdout or stderr."},
    {SETTING(accum_log_file, yes_no, "TRUE"),
     .help = "Append to the log rather than empty it at start."},
    {FIELD(accum_log_file, yes_no), SWITCH('e', "erase_log_file", "FALSE"),
     .help = "Empty the log at start."},
    {SETTING(log_max_size, number, "0"), .max = UINT32_MAX, FLAG('L', "log_limit", "MB"),
     .help = "Past this many megabytes the log is renamed to FILE.1; 0 for no limit."},
    {SETTING(log_flags, hex, "0x03"), .max = UINT8_MAX, FLAG('D', "D", "MASK"),
     .help = "What to log: 0x01 errors, 0x02 changes, 0x04 detail."},
    {FIELD(log_flags, more_verbose), SWITCH('v', "verbose", ""), .help = "Log one level more."},
    {FIELD(log_flags, hex), .max = UINT8_MAX, SWITCH('V', "V", "0xff"), .help = "Log everything."},
    {SETTING(log_prefix, text, NULL), FLAG(0, "log_prefix", "TEXT"),
     .help = "Begins each log line."},
    {FIELD(ignore_other_sm, debug), FLAG('d', "debug", "N"),
     .help = "0 sets ignore_other_sm; OpenSM's other numbers do nothing."},

    {SETTING(console, choice, "off"), .choices = console_modes, FLAG('q', "console", "MODE"),
     .help = "off; local, on standard input; or loopback or socket, read-only on 127.0.0.1."},
    {SETTING(console_port, number, "10000"), .min = 1, .max = UINT16_MAX,
     FLAG('C', "console-port", "PORT"), .help = "The TCP port of that console."},

    /* Read only so that a fabric that relies on them is refused rather than laid open. */
    {SETTING(m_key, hex, "0"), .secret = true},
    {SETTING(partition_config_file, text, "/etc/opensm/partitions.conf"),
     FLAG('P', "Pconfig", "FILE"),
     .help = "Must be absent or empty, since only the default partition exists."},

    /* Flags of OpenSM's that have no effect. */
    {FLAG('a', "root_guid_file", NULL)},
    {FLAG('u', "cn_guid_file", NULL)},
    {FLAG('G', "io_guid_file", NULL)},
    {FLAG('H', "max_reverse_hops", NULL)},
    {FLAG('U', "lfts_file", NULL)},
    {FLAG('X', "guid_routing_order_file", NULL)},
    {FLAG('w', "hop_weights_file", NULL)},
    {FLAG('O', "port_search_ordering_file", NULL)},
    {FLAG('Z', "part_enforce", NULL)},
    {FLAG('Y', "qos_policy_file", NULL)},
    {FLAG('S', "sadb_file", NULL)},
    {FLAG(0, "scatter-ports", NULL)},
    {FLAG(0, "torus_config", NULL)},
    {FLAG(0, "nue_max_num_vls", NULL)},
    {FLAG(0, "dump_files_dir", NULL)},
    {FLAG(0, "perfmgr_sweep_time_s", NULL)},
    {FLAG('i', "ignore_guids", NULL)},
    {FLAG('M', "lid_matrix_file", NULL)},
    {FLAG('m', "ids_guid_file", NULL)},
    {SWITCH('N', "no_part_enforce", "")},
    {SWITCH('Q', "qos", "")},
    {SWITCH('x', "honor_guid2lid", "")},
    {SWITCH('y', "stay_on_fatal", "")},
    {SWITCH('z', "connect_roots", "")},
    {SWITCH('A', "ucast_cache", "")},
    {SWITCH('W', "allow_both_pkeys", "")},
    {SWITCH(0, "port-shifting", "")},
    {SWITCH(0, "consolidate_ipv6_snm_req", "")},
    {SWITCH(0, "perfmgr", "")},
};

const OptionTable sm_options = {rows, G_N_ELEMENTS(rows), sizeof(SmConfig)};

SmConfig *sm_config_new(void)
{
    return options_new(&sm_options);
}

void sm_config_free(SmConfig *config)
{
    options_free(&sm_options, config);
}
