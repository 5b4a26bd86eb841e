/* The console's commands, whose target is a Service, and what they share. */
#pragma once

#include "report/json.h"
#include "service/service.h"

extern const Command console_control_commands[], console_growth_commands[],
    console_inspect_commands[], console_registry_commands[], console_partition_commands[];
extern const Command console_health_commands[];

void console_status(void *service, char **words, Reply *reply);
/* What that command gives as JSON. The caller owns the result. */
json_t *console_status_json(Service *service);
void console_report_counters(const Manager *manager, Reply *reply);
void console_errors(void *service, char **words, Reply *reply);
void console_perfmgr(void *service, char **words, Reply *reply);
void console_rebalance(void *data, char **words, Reply *reply);
void console_drain(void *data, char **words, Reply *reply);
void console_undrain(void *data, char **words, Reply *reply);

/* Each of these fails the reply when it returns false or NULL. */
const Plan *console_require_plan(const Service *service, Reply *reply);
bool console_require_sweeping(const Service *service, Reply *reply);
bool console_parse_on_off(const char *word, bool *on, Reply *reply);
/* As snapshot_lookup. */
const Node *console_find_node(const Snapshot *snap, const char *word, Reply *reply);
bool console_save_hold(Service *service, Reply *reply);

void console_report_troubles(const Manager *manager, Reply *reply);
/* While there is a hold or a drain, names each standby that is not tacet, and so knows nothing of
 * them. */
void console_warn_of_standbys(const Manager *manager, Reply *reply);

/* Goes on with a command once the sweeps requested so far have run. */
typedef void Continuation(Service *service, char **words, Reply *reply);
/* Fails the reply instead if they leave the fabric unconfigured. Copies words, which may be NULL.
 */
void console_after_sweep(Service *service, char **words, Reply *reply, Continuation *next);
/* Requests a sweep, and sends the reply as it stands once that is done. */
void console_sweep_and_send(Service *service, SweepOrder order, Reply *reply);
/* Has the reply written off the loop, or fails it if there is no plan. Copies words. */
void console_off_the_loop(Service *service, ReplyWriter *write, char **words, Reply *reply);
/* The same, once the counters are as fresh as wished. */
void console_after_reading(Service *service, Wish wish, ReplyWriter *write, char **words,
                           Reply *reply);

const char *node_type_name(const Node *node);
