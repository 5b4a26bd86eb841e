/* OpenSM's perfmgr command. A setting that it changes holds until the next reload. */
#include "service/console.h"

#include <string.h>

#include "base/error.h"
#include "base/file.h"
#include "base/quantity.h"
#include "fabric/lookup.h"
#include "perf/wording.h"

enum { MOST_NAMED = 20 };

static const char *polling_word(const Manager *manager)
{
    if (!health_is_polling(&manager->health))
        return "disabled";
    return manager->subnet.config->perfmgr ? "enabled" : "read-only";
}

void console_report_counters(const Manager *manager, Reply *reply)
{
    const Health *health = &manager->health;
    const Readings *last = collector_readings(health->collector);
    uint64_t interval = manager->subnet.config->perfmgr_sweep_time_s;
    g_string_append_printf(reply->text, "%-12s%s", "Counters", polling_word(manager));
    if (health_is_polling(health))
        g_string_append_printf(reply->text, ", interval %" PRIu64 " s", interval);
    json_t *counters =
        json_pack("{s:s, s:I, s:b, s:I, s:I}", "state", polling_word(manager), "interval",
                  (json_int_t)interval, "running", collector_is_running(health->collector),
                  "sweeps", last ? (json_int_t)last->serial : 0, "requests",
                  (json_int_t)collector_counts(health->collector).sent);
    if (last) {
        double age = duration_seconds(clock_now(manager->subnet.clock) - last->ended_at);
        g_string_append_printf(
            reply->text, "; %zu ports read %.0f s ago in %.1f ms, %zu nodes failed",
            last->n_ports_read, age, duration_seconds(last->duration) * 1e3, last->n_agents_failed);
        json_object_update_new(counters,
                               json_pack("{s:f, s:f, s:I, s:I}", "seconds_ago", age, "seconds",
                                         duration_seconds(last->duration), "ports",
                                         (json_int_t)last->n_ports_read, "unread_agents",
                                         (json_int_t)last->n_agents_failed));
    }
    g_string_append_c(reply->text, '\n');
    reply_set(reply, "counters", counters);
}

/* Calls visit for each agent of the plan that has been read. */
static void list_agents(const FabricView *view, const char *key, Reply *reply,
                        void (*visit)(const Snapshot *, const Port *, const Meter *, Reply *))
{
    const Snapshot *snap = view->plan ? view->plan->snap : NULL;
    reply_set(reply, key, json_array());
    for (size_t i = 0; snap && i < snap->n_end_ports; i++) {
        const Port *port = &snap->ports[snap->end_ports[i]];
        const Meter *meter = readings_meter(view->readings, port->guid);
        if (meter)
            visit(snap, port, meter, reply);
    }
}

static void name_if_failed(const Snapshot *snap, const Port *port, const Meter *meter, Reply *reply)
{
    if (!meter->has_failed)
        return;
    g_autofree char *name = snapshot_name_port(snap, port);
    reply_append(reply, "unread", json_port(snap, port));
    if (json_array_size(json_object_get(reply->result, "unread")) <= MOST_NAMED)
        reply_line(reply, "%-12s%s", "Unread", name);
}

static bool write_unread(FabricView *view, char **words G_GNUC_UNUSED, Reply *reply,
                         GError **error G_GNUC_UNUSED)
{
    list_agents(view, "unread", reply, name_if_failed);
    return true;
}

static void show_state(Service *service, Reply *reply)
{
    console_report_counters(service->manager, reply);
    desk_submit(&service->desk, write_unread, health_view(&service->manager->health), NULL, reply);
}

static void name_if_redirected(const Snapshot *snap, const Port *port, const Meter *meter,
                               Reply *reply)
{
    const Redirect *to = &meter->redirect;
    if (!to->lid)
        return;
    g_autofree char *name = snapshot_name_port(snap, port);
    reply_line(reply, "%s redirects to LID %u, QP %u", name, to->lid, to->qp);
    reply_append(
        reply, "redirects",
        json_pack("{s:o, s:i, s:i}", "agent", json_port(snap, port), "lid", to->lid, "qp", to->qp));
}

static bool write_redirects(FabricView *view, char **words G_GNUC_UNUSED, Reply *reply,
                            GError **error G_GNUC_UNUSED)
{
    list_agents(view, "redirects", reply, name_if_redirected);
    if (!reply->text->len)
        reply_line(reply, "No agent has redirected its requests.");
    return true;
}

/* Takes NODE or NODE:PORT. */
static bool write_counters(FabricView *view, char **words, Reply *reply, GError **error)
{
    unsigned only = words[0] ? lookup_cut_port(view->plan->snap, words[0]) : 0;
    g_autoptr(Listing) listing = listing_new(view, &(Question){.node = words[0]}, error);
    if (!listing)
        return false;
    reply_set(reply, "links", json_array());
    for (size_t i = 0; i < listing->ids->len; i++) {
        Link link = listing_link(listing, view, i);
        if (only && link.ends[0].number != only)
            continue;
        for (size_t end = 0; end < (words[0] ? 1 : 2); end++)
            link_append_counters(reply->text, &link, end, false);
        reply_append(reply, "links", link_json(&link, true));
    }
    return reply->text->len || error_set(error, ERR_NOT_FOUND, "no such port has been read");
}

/* words are the path, and "mach" for rows. */
static bool write_dump(FabricView *view, char **words, Reply *reply, GError **error)
{
    g_autoptr(Listing) listing = listing_new(view, &(Question){0}, error);
    g_autoptr(GString) text = g_string_new(NULL);
    if (words[1])
        counters_append_heading(text);
    for (size_t i = 0; i < listing->ids->len; i++) {
        Link link = listing_link(listing, view, i);
        for (size_t end = 0; end < 2; end++)
            link_append_counters(text, &link, end, words[1] != NULL);
    }
    g_autofree char *shown = g_utf8_make_valid(words[0], -1);
    reply_line(reply, "The counters are in %s.", shown);
    reply_set(reply, "file", json_string(shown));
    return file_write_output(words[0], text->str, text->len, 0644, error);
}

static void set_and_show(Service *service, const char *key, const char *value, Reply *reply)
{
    g_autoptr(GError) error = NULL;
    if (!option_set(options_find(&sm_options, key), service->loaded->config, value, &error)) {
        reply_fail(reply, "%s %s: %s", key, value, error->message);
        return;
    }
    if (strcmp(key, "perfmgr") == 0)
        service->manager->health.is_halted = !service->loaded->config->perfmgr;
    health_configure(&service->manager->health);
    show_state(service, reply);
}

static void on_swept(void *data)
{
    g_autofree void **both = data;
    show_state(both[0], both[1]);
}

static void sweep(void *data, char **words G_GNUC_UNUSED, Reply *reply)
{
    Service *service = data;
    void *both[] = {service, reply};
    if (console_require_plan(service, reply))
        health_await(&service->manager->health, WANT_NEW, on_swept, g_memdup2(both, sizeof both));
}

static void forget(Service *service, Forgetting what, Reply *reply)
{
    collector_forget(service->manager->health.collector, what);
    sweep(service, NULL, reply);
}

static void clear_counters(void *service, char **words G_GNUC_UNUSED, Reply *reply)
{
    forget(service, FORGET_TOTALS, reply);
}

static void clear_redir(void *service, char **words G_GNUC_UNUSED, Reply *reply)
{
    forget(service, FORGET_REDIRECTS, reply);
}

static void clear_inactive(void *data, char **words G_GNUC_UNUSED, Reply *reply)
{
    Service *service = data;
    cables_forget_lost(&service->manager->cables);
    forget(service, FORGET_ABSENT, reply);
}

static void sweep_time(void *service, char **words, Reply *reply)
{
    set_and_show(service, "perfmgr_sweep_time_s", words[0], reply);
}

static void print_counters(void *service, char **words, Reply *reply)
{
    console_after_reading(service, WANT_ANY, write_counters, words, reply);
}

static void dump_redir(void *service, char **words, Reply *reply)
{
    console_after_reading(service, WANT_ANY, write_redirects, words, reply);
}

static void dump_counters(void *data, char **words, Reply *reply)
{
    Service *service = data;
    const SmConfig *config = service->loaded->config;
    if (words[0] && strcmp(words[0], "mach") != 0) {
        reply_fail(reply, "expected mach or nothing, not \"%s\"", words[0]);
        return;
    }
    g_autofree char *path =
        config->event_db_dump_file
            ? g_strdup(config->event_db_dump_file)
            : g_build_filename(config->dump_files_dir, "opensm_port_counters.log", NULL);
    console_after_reading(service, WANT_ANY, write_dump, (char *[]){path, words[0], NULL}, reply);
}

#define SETTER(name, key, value)                                                                   \
    static void name(void *service, char **words G_GNUC_UNUSED, Reply *reply)                      \
    {                                                                                              \
        set_and_show(service, key, value, reply);                                                  \
    }
SETTER(enable, "perfmgr", "TRUE")
SETTER(disable, "perfmgr", "FALSE")
SETTER(set_rm_nodes, "perfmgr_rm_nodes", "TRUE")
SETTER(clear_rm_nodes, "perfmgr_rm_nodes", "FALSE")
SETTER(set_query_cpi, "perfmgr_query_cpi", "TRUE")
SETTER(clear_query_cpi, "perfmgr_query_cpi", "FALSE")

static const Command orders[] = {
    {"enable", "", 0, 0, true, "Read the counters at each interval.", enable},
    {"disable", "", 0, 0, true, "Read them only when a command asks.", disable},
    {"sweep", "", 0, 0, true, "Read them now.", sweep},
    {"sweep_time", "SECONDS", 1, 1, true, "Set the interval.", sweep_time},
    {"print_counters", "[NODE[:PORT]]", 0, 1, false, "Every counter.", print_counters},
    {"pc", "[NODE[:PORT]]", 0, 1, false, "The same.", print_counters},
    {"print_errors", "[NODE]", 0, 1, false, "The cables with errors.", console_errors},
    {"pe", "[NODE]", 0, 1, false, "The same.", console_errors},
    {"dump_counters", "[mach]", 0, 1, true, "Write every counter to a file; mach for rows.",
     dump_counters},
    {"clear_counters", "", 0, 0, true, "Count from zero; the ports' own counters stay.",
     clear_counters},
    {"clear_inactive", "", 0, 0, true, "Forget nodes and links that have gone.", clear_inactive},
    {"set_rm_nodes", "", 0, 0, true, "Forget a node's counters once it has gone.", set_rm_nodes},
    {"clear_rm_nodes", "", 0, 0, true, "Keep them.", clear_rm_nodes},
    {"set_query_cpi", "", 0, 0, true, "Ask new agents which counters they have.", set_query_cpi},
    {"clear_query_cpi", "", 0, 0, true, "Read only their 32-bit counters.", clear_query_cpi},
    {"dump_redir", "", 0, 0, false, "The agents that redirect their requests.", dump_redir},
    {"clear_redir", "", 0, 0, true, "Forget where to.", clear_redir},
    {0},
};

void console_perfmgr(void *service, char **words, Reply *reply)
{
    static const Command *const sections[] = {orders, NULL};
    if (words[0])
        command_run(&(CommandTable){.sections = sections, .target = service}, words, reply);
    else
        show_state(service, reply);
}
