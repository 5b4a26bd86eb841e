/* /metrics. The manager's own come from its status, so the two cannot disagree. */
#include <string.h>

#include "http/metrics.h"
#include "perf/link_metrics.h"
#include "service/site.h"

typedef struct {
    const char *name;
    const char *key, *inner_key; /* in the status */
    const char *label;           /* if the value is an object, with a sample for each member */
    const char *help;
} StatusMetric;

static const StatusMetric status_metrics[] = {
    {"subnet_up", "subnet_up", .help = "1 if this manager is master and the fabric is as planned."},
    {"priority", "priority", .help = "This manager's priority."},
    {"uptime_seconds", "uptime_seconds", .help = "Time since this manager started."},
    {"state_changes_total", "state_changes", .help = "Times that this manager changed its role."},
    {"other_managers", "other_managers", .help = "Other subnet managers on the fabric."},
    {"sweep_enabled", "sweep_enabled", .help = "0 after \"sweep off\", when nothing is repaired."},
    {"hold", "hold", .help = "1 while new equipment is left in Init."},
    {"held_nodes", "held_nodes", .help = "Nodes that wait to be admitted."},
    {"held_links", "held_links", .help = "Links that wait to be admitted."},
    {"hosts", "hosts", .help = "Host ports in service."},
    {"switches", "switches", .help = "Switches in service."},
    {"links", "links", .help = "Links in service."},
    {"resting_links", "resting_links", .help = "Trunks that routes keep off until they stay up."},
    {"drained_links", "drained_links", .help = "Trunks that are drained."},
    {"troubles", "troubles", .help = "Ports left out because of what is behind them."},
    {"busiest_link_host_pairs", "busiest_link", .help = "Host pairs routed over the busiest link."},
    {"sweeps_total", "sweeps", .help = "Sweeps of the fabric."},
    {"repairs_total", "repairs", .help = "Sweeps that changed the routes of a working fabric."},
    {"last_sweep_age_seconds", "last_sweep", "seconds_ago", .help = "Time since the last sweep."},
    {"last_change_seconds", "last_change", "phase_seconds", "phase",
     "What the last sweep that changed the fabric spent in each phase."},
    {"requests_total", "requests", "sent", .help = "Subnet management requests sent."},
    {"requests_retried_total", "requests", "retried", .help = "Of those, the ones sent again."},
    {"requests_unanswered_total", "requests", "unanswered", .help = "Requests given up on."},
    {"sa_queries_total", "sa_queries", NULL, "result", "Queries to the subnet administrator."},
    {"registered", "registered", NULL, "kind",
     "What hosts have registered with the administrator."},
    {"perfmgr_sweeps_total", "counters", "sweeps", .help = "Times that the counters were read."},
    {"perfmgr_requests_total", "counters", "requests", .help = "Requests sent for counters."},
    {"perfmgr_sweep_seconds", "counters", "seconds", .help = "How long the last reading took."},
    {"perfmgr_age_seconds", "counters", "seconds_ago", .help = "Time since the last reading."},
    {"perfmgr_unread_agents", "counters", "unread_agents",
     .help = "Switches and host ports that did not give their counters at the last reading."},
};

static double number_of(const json_t *value)
{
    return json_is_array(value) ? (double)json_array_size(value)
                                : json_number_value(value) + json_is_true(value);
}

static void write_status_metric(GString *text, const StatusMetric *metric, const json_t *status)
{
    json_t *value = json_object_get(status, metric->key), *member;
    if (metric->inner_key)
        value = json_object_get(value, metric->inner_key);
    if (!value)
        return;
    g_autofree char *name = g_strconcat("tacet_sm_", metric->name, NULL);
    metric_declare(text, name, metric->help);
    if (!metric->label)
        metric_real(text, name, NULL, number_of(value));
    const char *key;
    json_object_foreach(value, key, member)
    {
        g_autoptr(GString) labels = g_string_new(NULL);
        label_text(labels, metric->label, key);
        metric_real(text, name, labels, number_of(member));
    }
}

static void write_identity(GString *text, const json_t *status)
{
    g_autoptr(GString) labels = g_string_new(NULL);
    label_text(labels, "version", TACET_VERSION);
    label_text(labels, "guid", json_string_value(json_object_get(status, "guid")));
    label_text(labels, "engine", json_string_value(json_object_get(status, "engine")) ?: "");
    metric_declare(text, "tacet_sm_info", "Always 1; the labels describe this manager.");
    metric_count(text, "tacet_sm_info", labels, 1);

    const char *present = json_string_value(json_object_get(status, "state"));
    metric_declare(text, "tacet_sm_state", "1 for this manager's role, and 0 for the others.");
    for (SmState state = SM_NOT_ACTIVE; state <= SM_MASTER; state++) {
        g_autofree char *name = g_ascii_strdown(sm_state_name(state), -1);
        label_text(g_string_truncate(labels, 0), "state", name);
        metric_count(text, "tacet_sm_state", labels, strcmp(sm_state_name(state), present) == 0);
    }
}

bool site_write_metrics(HttpCall *call)
{
    SiteView *view = call->view;
    if (call->step > 0)
        return link_metrics_write(call->body, &view->fabric, call->step - 1);
    write_identity(call->body, view->status);
    for (size_t i = 0; i < G_N_ELEMENTS(status_metrics); i++)
        write_status_metric(call->body, &status_metrics[i], view->status);
    return view->fabric.plan != NULL;
}
