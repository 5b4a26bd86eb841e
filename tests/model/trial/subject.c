#include "model/trial/subject.h"

#include <glib/gstdio.h>

#include "base/error.h"
#include "model/hosts.h"
#include "model/trial/shapes.h"
#include "model/verdict.h"

#define LONGEST_SETTLING SECONDS(300)
#define LONGEST_HOLD_DOWN SECONDS(1500)
#define CALM_TIME SECONDS(300)
/* How often something that stays bad may be tried, in the end. */
#define SHORTEST_LAST_RETRY SECONDS(30)

Subject *subject_new(ModelPort *port, bool is_told)
{
    Subject *subject = g_new(Subject, 1);
    *subject = (Subject){port->node->model, port, sm_config_new(),
                         .folder = g_dir_make_tmp("tacet-model-XXXXXX", NULL)};
    g_autofree char *path = g_build_filename(subject->folder, "log", NULL);
    LogSettings settings = {.path = is_told ? "stdout" : path,
                            .prefix = is_told ? port->node->name : NULL,
                            .levels = LEVEL_ERROR | LEVEL_INFO | (is_told ? LEVEL_VERBOSE : 0)};
    subject->log = log_open(subject->model->clock, &settings, NULL);
    g_assert(subject->log);
    subject->model->waived[RULE_TRANSIENT_LOOP] = false;
    return subject;
}

void subject_start(Subject *subject)
{
    g_autoptr(GError) error = NULL;
    subject->transport = model_transport_new(subject->port);
    if (subject->can_freeze) {
        subject->process = process_new(subject->model, subject->transport);
        subject->transport = &subject->process->transport;
    }
    Clock *clock = subject->process ? subject->process->clock : subject->model->clock;
    subject->manager =
        manager_new(&(ManagerSetup){subject->config, subject->transport, clock, subject->log,
                                    subject->folder, subject->port->guid},
                    &error);
    g_assert_no_error(error);
}

void subject_stop(Subject *subject)
{
    g_clear_pointer(&subject->manager, manager_free);
    if (subject->transport)
        subject->transport->free(g_steal_pointer(&subject->transport));
    subject->process = NULL;
}

void subject_set_hold(Subject *subject, bool is_on)
{
    Manager *manager = subject->manager;
    manager->hold.is_on = is_on;
    g_assert_true(hold_save(&manager->hold, &manager->subnet.inventory, NULL));
    mirror_update(&manager->election.mirror, true);
    scheduler_request(&manager->scheduler, (SweepOrder){.replans = true});
}

void subject_free(Subject *subject)
{
    subject_stop(subject);
    log_free(subject->log);
    sm_config_free(subject->config);
    g_autoptr(GDir) files = g_dir_open(subject->folder, 0, NULL);
    for (const char *name; (name = g_dir_read_name(files));) {
        g_autofree char *path = g_build_filename(subject->folder, name, NULL);
        g_unlink(path);
    }
    g_rmdir(subject->folder);
    g_free(subject->folder);
    g_free(subject);
}

unsigned subject_count_in_log(const Subject *subject, const char *text)
{
    g_autofree char *path = g_build_filename(subject->folder, "log", NULL);
    g_autofree char *log = NULL;
    g_file_get_contents(path, &log, NULL, NULL);
    g_auto(GStrv) lines = g_strsplit(log, "\n", -1);
    unsigned count = 0;
    for (char **line = lines; *line; line++)
        count += strstr(*line, text) != NULL;
    return count;
}

static bool run_without_breach(Subject *subject, Micros duration, GError **error)
{
    Model *model = subject->model;
    Micros end = clock_now(model->clock) + duration;
    while (!model_first_breach(model) && clock_step(model->clock, end))
        continue;
    return !model_first_breach(model) ||
           error_set(error, ERR_INVALID, "breach of %s", model_first_breach(model));
}

/* Then there is no subnet, and nothing to ask of the manager but patience. */
static bool is_cut_off(const Subject *subject)
{
    const ModelPort *port = subject->port;
    return port->number && (model_state(port) == LINK_DOWN || port->peer->node->health);
}

bool subject_settle(Subject *subject, GError **error)
{
    ModelVerdict verdict = {0};
    for (Micros waited = 0, step; waited < LONGEST_SETTLING; waited += step) {
        step = MILLISECONDS(250) + waited / 8;
        if (!run_without_breach(subject, step, error))
            return false;
        verdict = model_judge(subject->port);
        if (!verdict.first[0] && manager_is_settled(subject->manager))
            return true;
    }
    return is_cut_off(subject) ||
           error_set(error, ERR_INVALID, "not settled: %s",
                     verdict.first[0] ? verdict.first : "the manager is not at rest");
}

bool subject_check_paths(Subject *subject, GError **error)
{
    Model *model = subject->model;
    g_autoptr(GPtrArray) hosts = g_ptr_array_new(), queries = g_ptr_array_new();
    for (ModelPort *port = NULL; (port = model_next_port(model, port));)
        if (port->host && model_host_carrier(port->host))
            g_ptr_array_add(hosts, port->host);
    for (unsigned i = 0; i < hosts->len; i++) {
        ModelHost *host = g_ptr_array_index(hosts, i);
        const ModelHost *peer = g_ptr_array_index(hosts, model_pick(model, 0, hosts->len - 1));
        QueryKind kind = model_pick(model, QUERY_PATH_IPOIB, QUERY_PATH_ACM_BY_LID);
        model_host_ask_path(host, kind, peer->port);
        g_ptr_array_add(queries, &host->queries[kind]);
    }
    if (!run_without_breach(subject, MILLISECONDS(90), error))
        return false;

    for (unsigned i = 0; i < queries->len; i++) {
        const ModelQuery *query = g_ptr_array_index(queries, i);
        const ModelPort *port = query->host->port;
        if (query->status != 0)
            return error_set(error, ERR_INVALID, "no path from %s to %s: status %d",
                             port->node->name, query->target->node->name, query->status);
        /* One tree serves them all, so a few senders will do. */
        int reach = i < 8 ? model_multicast_reach(port, model_host_carrier(port->host)) : -2;
        if (reach != -2 && reach != (int)hosts->len - 1)
            return error_set(error, ERR_INVALID, "a broadcast from %s reaches %d of %u others",
                             port->node->name, reach, hosts->len - 1);
    }
    return true;
}

static unsigned count_bad_links(const Model *model)
{
    unsigned count = 0;
    for (const ModelPort *port = NULL; (port = model_next_port(model, port));)
        count += port->peer && model_state(port) != LINK_DOWN &&
                 (model_state(port) != LINK_ACTIVE || port->node->health != NODE_HEALTHY);
    return count;
}

bool subject_check_calm(Subject *subject, GError **error)
{
    const Model *model = subject->model;
    if (!run_without_breach(subject, LONGEST_HOLD_DOWN, error))
        return false;
    ModelCounts before = model->counts;
    uint64_t n_sweeps = subject->manager->scheduler.n_sweeps;
    if (!run_without_breach(subject, CALM_TIME, error))
        return false;
    n_sweeps = subject->manager->scheduler.n_sweeps - n_sweeps;

    /* Trying a bad link takes a sweep, and giving it up another. */
    uint64_t n_bad = count_bad_links(model);
    uint64_t allowed = (uint64_t)(CALM_TIME / SECONDS(subject->config->sweep_interval)) + 1 +
                       n_bad * 2 * CALM_TIME / SHORTEST_LAST_RETRY;
    if (n_sweeps > allowed && !is_cut_off(subject))
        return error_set(error, ERR_INVALID, "endless sweeps: %" PRIu64 " in a calm 5 minutes",
                         n_sweeps);
    if (!n_bad && model->counts.sets != before.sets)
        return error_set(error, ERR_INVALID, "endless writes: %" PRIu64 " in a calm 5 minutes",
                         model->counts.sets - before.sets);
    return subject_settle(subject, error);
}
