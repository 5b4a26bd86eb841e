/* The subnet manager's settings, under OpenSM's keys and flags. */
#pragma once

#include "base/option.h"

typedef enum { CONSOLE_OFF, CONSOLE_LOCAL, CONSOLE_LOOPBACK, CONSOLE_SOCKET } ConsoleMode;

typedef struct {
    /* Flags alone */
    char *config_file, *create_config, *pidfile;
    bool help, version, once, check_config;

    uint64_t guid, subnet_prefix, lmc, sm_sl;
    bool reassign_lids, daemon;

    uint64_t sm_priority, sm_key, sa_key, m_key;
    uint64_t sminfo_polling_timeout, polling_retry_number;
    bool ignore_other_sm, sm_inactive;

    uint64_t sweep_interval, link_hold_down;
    bool sweep_on_trap, force_heavy_sweep;
    char *expected_topology_file, *partition_config_file;

    char *routing_engine;
    uint64_t routing_threads_num;

    uint64_t max_wire_smps, max_wire_smps_per_device, transaction_timeout, transaction_retries;

    uint64_t subnet_timeout, packet_life_time, max_op_vls, max_rate_enum;
    uint64_t head_of_queue_lifetime, leaf_head_of_queue_lifetime;
    uint64_t vl_stall_count, leaf_vl_stall_count;
    uint64_t local_phy_errors_threshold, overrun_errors_threshold;
    bool no_clients_rereg;

    char *log_file, *log_prefix;
    uint64_t log_flags, log_max_size;
    bool accum_log_file;

    unsigned console;
    uint64_t console_port;
} SmConfig;

extern const OptionTable sm_options;

/* With every preset. The caller owns it. */
SmConfig *sm_config_new(void);
void sm_config_free(SmConfig *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SmConfig, sm_config_free)
