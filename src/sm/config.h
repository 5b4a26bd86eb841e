/* The subnet manager's settings, under OpenSM's keys and flags. */
#pragma once

#include "base/option.h"
#include "fabric/node_names.h"
#include "policy/policy.h"
#include "route/options.h"

typedef enum { CONSOLE_OFF, CONSOLE_LOCAL, CONSOLE_LOOPBACK, CONSOLE_SOCKET } ConsoleMode;

typedef enum { ENFORCE_OFF, ENFORCE_IN, ENFORCE_OUT, ENFORCE_BOTH } Enforcement;

/* The qos_ keys for one kind of port. */
typedef struct {
    uint64_t high_limit;
    char *vlarb_high, *vlarb_low, *sl2vl;
} QosKeys;

typedef struct {
    /* Flags alone */
    char *config_file, *create_config, *pidfile;
    bool help, version, once, check_config, dry_run, json;

    uint64_t guid, subnet_prefix, lmc, sm_sl;
    bool lmc_esp0, reassign_lids, daemon;

    uint64_t sm_priority, sminfo_polling_timeout, polling_retry_number;
    bool ignore_other_sm, sm_inactive;

    uint64_t sm_key, sa_key, m_key, m_key_lease_period, m_key_protection_level;
    bool m_key_lookup;

    uint64_t sweep_interval, link_hold_down;
    bool sweep_on_trap, force_heavy_sweep, babbling_port_policy;
    char *expected_topology_file;

    char *routing_engine, *root_guid_file, *cn_guid_file, *io_guid_file, *guid_routing_order_file;
    char *lfts_file, *torus_config, *hop_weights_file, *port_search_ordering_file;
    uint64_t routing_threads_num;

    char *partition_config_file;
    unsigned part_enforce;
    bool no_partition_enforcement, allow_both_pkeys;

    bool qos, use_optimized_slvl, suppress_sl2vl_mad_status_errors;
    char *qos_policy_file;
    QosKeys qos_all, qos_ca, qos_sw0, qos_swe, qos_rtr;

    uint64_t max_wire_smps, max_wire_smps_per_device;
    uint64_t transaction_timeout, long_transaction_timeout, transaction_retries;

    uint64_t subnet_timeout, packet_life_time, max_op_vls;
    uint64_t head_of_queue_lifetime, leaf_head_of_queue_lifetime;
    uint64_t vl_stall_count, leaf_vl_stall_count;
    uint64_t local_phy_errors_threshold, overrun_errors_threshold;
    uint64_t force_link_speed, force_link_speed_ext, force_link_width;

    uint64_t max_rate_enum, max_msg_fifo_timeout;
    bool use_original_extended_sa_rates_only;

    uint64_t sm_assigned_guid;
    bool no_clients_rereg, drop_event_subscriptions, sa_db_dump;
    bool consolidate_ipv6_snm_req, mcgroup_join_validation, ipoib_mcgroup_creation_validation;
    char *sa_db_file;

    bool perfmgr, perfmgr_ignore_cas, perfmgr_log_errors, perfmgr_redir, perfmgr_rm_nodes;
    bool perfmgr_query_cpi, perfmgr_xmit_wait_log;
    uint64_t perfmgr_sweep_time_s, perfmgr_max_outstanding_queries, perfmgr_xmit_wait_threshold;
    uint64_t link_drain_errors;
    char *event_db_dump_file, *http_listen;

    char *log_file, *log_prefix, *dump_files_dir, *node_name_map_name;
    uint64_t log_flags, log_max_size;
    bool accum_log_file;

    unsigned console;
    uint64_t console_port;

    Policy *policy;        /* what the partition and QoS settings come to; NULL for the default */
    RouteOptions *routes;  /* the same for the routing settings */
    NodeNames *node_names; /* or NULL */
} SmConfig;

extern const OptionTable sm_options;

/* With every preset. The caller owns it. */
SmConfig *sm_config_new(void);
void sm_config_free(SmConfig *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SmConfig, sm_config_free)
