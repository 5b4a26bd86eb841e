/* Commands about the manager itself. */
#include "service/console.h"

#include <string.h>

#include "base/option_file.h"

static void version(void *service G_GNUC_UNUSED, char **words G_GNUC_UNUSED, Reply *reply)
{
    reply_line(reply, "tacet-sm " TACET_VERSION);
    reply_set(reply, "version", json_string(TACET_VERSION));
    reply_send(reply);
}

static void dump_conf(void *data, char **words G_GNUC_UNUSED, Reply *reply)
{
    const SmConfig *config = ((const Service *)data)->loaded->config;
    g_autoptr(GString) file = options_format_file(&sm_options, config, false);
    g_autofree char *text = g_utf8_make_valid(file->str, -1);
    g_string_append(reply->text, text);
    for_each_setting (option, &sm_options) {
        g_autofree char *value = !option->secret ? option_get(option, config) : NULL;
        if (value)
            reply_set(reply, option->key, json_string(value));
    }
    reply_send(reply);
}

static void on_quiet(void *reply, bool settled G_GNUC_UNUSED)
{
    reply_send(reply);
}

/* The answer waits until the fabric has the new settings, or cannot be given them now. */
static void reload(void *service, char **words G_GNUC_UNUSED, Reply *reply)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) notes = service_reload(service, &error);
    if (!notes) {
        reply_fail(reply, "%s; the old settings stay in force", error->message);
        return;
    }
    reply_line(reply, "Settings reloaded.");
    reply_set(reply, "notes", json_array());
    for (size_t i = 0; i < notes->len; i++) {
        g_autofree char *note = g_utf8_make_valid(notes->pdata[i], -1);
        reply_line(reply, "%s", note);
        reply_append(reply, "notes", json_string(note));
    }
    scheduler_await(&((Service *)service)->manager->scheduler, on_quiet, reply);
}

/* The new value holds until the next reload. */
static bool show_or_set(Service *service, const char *key, const char *value, Reply *reply)
{
    const Option *option = options_find(&sm_options, key);
    g_autoptr(GError) error = NULL;
    if (value && !reply_require_right_to_change(reply))
        return false;
    if (value && !option_set(option, service->loaded->config, value, &error)) {
        reply_fail(reply, "%s %s: %s", key, value, error->message);
        return false;
    }
    g_autofree char *now = option_get(option, service->loaded->config);
    reply_line(reply, "%s %s", key, now);
    reply_set(reply, key, json_integer(g_ascii_strtoll(now, NULL, 0)));
    reply_send(reply);
    return value != NULL;
}

static void priority(void *data, char **words, Reply *reply)
{
    Service *service = data;
    if (show_or_set(service, "sm_priority", words[0], reply))
        manager_configure(service->manager, service->loaded->config);
}

static void loglevel(void *data, char **words, Reply *reply)
{
    Service *service = data;
    if (show_or_set(service, "log_flags", words[0], reply))
        log_set_levels(service->log, (unsigned)service->loaded->config->log_flags);
}

static void logflush(void *service G_GNUC_UNUSED, char **words G_GNUC_UNUSED, Reply *reply)
{
    reply_line(reply, "Every log line is always written at once.");
    reply_set(reply, "logflush", json_true());
    reply_send(reply);
}

static void permodlog(void *service G_GNUC_UNUSED, char **words G_GNUC_UNUSED, Reply *reply)
{
    reply_line(reply, "No module has a log level of its own; see \"loglevel\".");
    reply_set(reply, "modules", json_array());
    reply_send(reply);
}

static void sweep(void *data, char **words, Reply *reply)
{
    Service *service = data;
    Manager *manager = service->manager;
    bool was_on = !manager->hold.sweeping_is_off, on = was_on;
    if (words[0] &&
        (!reply_require_right_to_change(reply) || !console_parse_on_off(words[0], &on, reply)))
        return;
    if (was_on && !on && !console_require_sweeping(service, reply))
        return;
    reply_line(reply, on ? "Sweeping is enabled."
                         : "Sweeping is OFF: nothing is repaired until \"sweep on\".");
    reply_set(reply, "sweep_enabled", json_boolean(on));
    if (on == was_on) {
        reply_send(reply);
        return;
    }
    manager->hold.sweeping_is_off = !on;
    log_line(service->log, LEVEL_MILESTONE, "Sweeping is %s", on ? "on" : "off");
    scheduler_rearm(&manager->scheduler);
    if (on)
        scheduler_request(&manager->scheduler,
                          (SweepOrder){.look = LOOK_AT_SWITCHES, .replans = true});
    /* The answer waits for the sweep that is running, so that no request follows it. */
    if (console_save_hold(service, reply))
        scheduler_await(&manager->scheduler, on_quiet, reply);
}

static void sweep_now(Service *service, SweepOrder order, const char *done, Reply *reply)
{
    if (!console_require_sweeping(service, reply))
        return;
    reply_line(reply, "%s", done);
    console_sweep_and_send(service, order, reply);
}

static void resweep(void *service, char **words, Reply *reply)
{
    if (!words[0] || strcmp(words[0], "heavy") == 0)
        sweep_now(service, (SweepOrder){.look = LOOK_AT_EVERY_PORT, .replans = true},
                  "Every port has been read.", reply);
    else if (strcmp(words[0], "light") == 0)
        sweep_now(service, (SweepOrder){.look = LOOK_AT_SWITCHES},
                  "Every switch has been asked for changes.", reply);
    else
        reply_fail(reply, "expected heavy or light, not \"%s\"", words[0]);
}

static void reroute(void *service, char **words G_GNUC_UNUSED, Reply *reply)
{
    sweep_now(service, (SweepOrder){.replans = true, .afresh = true},
              "The fabric is routed afresh.", reply);
}

static void update_desc(void *service, char **words G_GNUC_UNUSED, Reply *reply)
{
    sweep_now(service, (SweepOrder){.look = LOOK_AT_EVERY_PORT},
              "The descriptions have been read again.", reply);
}

const Command console_control_commands[] = {
    {"status", "", 0, 1, false, "The manager's state, the fabric and the last sweep.",
     console_status},
    {"sweep", "[on|off]", 0, 1, false, "Stop all sweeping and all repair, or resume. See hold.",
     sweep},
    {"resweep", "[heavy|light]", 0, 1, true, "Read every port, or ask every switch, now.", resweep},
    {"reroute", "", 0, 0, true, "Route afresh for the best balance, whatever moves.", reroute},
    {"rebalance", "[MOVES_A_SECOND|status|stop]", 0, 1, false,
     "Take load off the busiest links, a few routes at a time.", console_rebalance},
    {"reload", "", 0, 0, true, "Read the settings again; apply all or none.", reload},
    {"priority", "[0-15]", 0, 1, false, "Show or set the priority.", priority},
    {"loglevel", "[MASK]", 0, 1, false, "Show or set log_flags.", loglevel},
    {"logflush", "[on|off]", 0, 1, false, "The log is always flushed.", logflush},
    {"permodlog", "", 0, 0, false, "There are no levels by module.", permodlog},
    {"update_desc", "", 0, 0, true, "Read the node descriptions again.", update_desc},
    {"dump_conf", "", 0, 0, false, "The settings in force, less the keys.", dump_conf},
    {"version", "", 0, 0, false, "The manager's version.", version},
    {0},
};
