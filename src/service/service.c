#include "service/service.h"

#include <string.h>

#include "base/error.h"
#include "base/file.h"
#include "service/console.h"
#include "service/site.h"
#include "transport/umad.h"

#define PROMPT "tacet $ "

const Command *const service_commands[] = {
    console_control_commands,
    console_growth_commands,
    console_inspect_commands,
    console_health_commands,
    console_registry_commands,
    console_partition_commands,
    NULL,
};

static Log *open_log(Clock *clock, const SmConfig *config, bool at_start, GError **error)
{
    LogSettings settings = {.path = config->log_file,
                            .erase = at_start && !config->accum_log_file,
                            .levels = (unsigned)config->log_flags,
                            .max_bytes = config->log_max_size << 20,
                            .prefix = config->log_prefix,
                            .syslog = true};
    return log_open(clock, &settings, error);
}

/* The TCP port, 0 for no console, and -1 for the local one. */
static int console_place(const SmConfig *config)
{
    if (config->console >= CONSOLE_LOOPBACK)
        return (int)config->console_port;
    return config->console == CONSOLE_LOCAL ? -1 : 0;
}

static bool open_console(Service *service, int place, Server **console, GError **error)
{
    if (place < 0)
        *console = server_on_standard_streams(&service->commands, PROMPT);
    else if (place > 0)
        *console = server_on_loopback(&service->commands, (unsigned)place, PROMPT, error);
    return *console || !place;
}

/* A fabric matters more than its console, so it is managed even without the socket. */
static void open_socket(Service *service)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *folder = file_run_dir();
    g_autofree char *path = g_build_filename(folder, SM_SOCKET_NAME, NULL);
    service->socket = server_on_unix_socket(&service->commands, path, &error);
    if (!service->socket)
        log_line(service->log, LEVEL_ERROR,
                 "\"tacet fabric\" will not reach this manager: %s; give it its own TACET_RUN_DIR",
                 error->message);
}

static bool open_fabric(Service *service, GError **error)
{
    const SmConfig *config = service->loaded->config;
    UmadPort port;
    if (!umad_port_choose(&port, config->guid, error))
        return false;
    log_line(service->log, LEVEL_MILESTONE, "tacet-sm " TACET_VERSION " on %s (" GUID_FMT ")",
             port.name, port.guid);
    service->transport = umad_transport_open(&port, service->clock, service->log, error);
    if (!service->transport)
        return false;

    ManagerSetup setup = {config,       service->transport, service->clock,
                          service->log, sm_state_folder(),  port.guid};
    service->manager = manager_new(&setup, error);
    return service->manager != NULL;
}

static void log_notes(Log *log, const GPtrArray *notes)
{
    for (size_t i = 0; i < notes->len; i++)
        log_line(log, LEVEL_INFO, "Settings: %s", (const char *)notes->pdata[i]);
}

Service *service_start(LoadedConfig *loaded, GError **error)
{
    g_autoptr(Service) service = g_new(Service, 1);
    *service = (Service){loaded, clock_new_real(), .commands = {service_commands, service}};
    service->desk.clock = service->clock;
    service->started_at = clock_now(service->clock);
    service->log = open_log(service->clock, loaded->config, true, error);
    if (!service->log)
        return NULL;
    log_notes(service->log, loaded->warnings);

    g_autoptr(GError) failure = NULL;
    if (open_console(service, console_place(loaded->config), &service->console, &failure) &&
        site_listen(service, loaded->config->http_listen, &failure))
        open_fabric(service, &failure);
    if (failure) {
        log_line(service->log, LEVEL_ERROR, "Cannot start: %s", failure->message);
        g_propagate_error(error, g_steal_pointer(&failure));
        return NULL;
    }
    service->dump_files = dump_files_new(service->manager);
    open_socket(service);
    return g_steal_pointer(&service);
}

void service_free(Service *service)
{
    g_clear_pointer(&service->site, http_server_free);
    g_clear_pointer(&service->socket, server_free);
    g_clear_pointer(&service->console, server_free);
    g_clear_pointer(&service->dump_files, dump_files_free);
    if (service->manager)
        log_line(service->log, LEVEL_MILESTONE, "Exiting SM");
    g_clear_pointer(&service->manager, manager_free);
    desk_clear(&service->desk);
    if (service->transport)
        service->transport->free(service->transport);
    g_clear_pointer(&service->log, log_free);
    clock_free(service->clock);
    loaded_config_free(service->loaded);
    g_free(service);
}

/* Puts the running value back wherever a new one needs a restart. */
static void compare_settings(const SmConfig *running, SmConfig *proposed, GPtrArray *notes)
{
    for_each_setting (option, &sm_options) {
        if (option_equal(option, running, proposed))
            continue;
        g_autofree char *old = option_get(option, running);
        g_autofree char *new = option_get(option, proposed);
        if (option->secret) {
            g_ptr_array_add(notes, g_strdup_printf("%s has changed", option->key));
        } else if (option->effect != EFFECT_AT_RESTART) {
            g_ptr_array_add(notes, g_strdup_printf("%s is now %s", option->key, new));
        } else {
            g_ptr_array_add(
                notes, g_strdup_printf("%s stays %s; %s needs a restart", option->key, old, new));
            option_set(option, proposed, old, NULL);
        }
    }
}

/* All that can fail comes before the first change. */
static GPtrArray *reload(Service *service, GError **error)
{
    g_autoptr(LoadedConfig) loaded =
        config_load(service->loaded->flags, service->loaded->from_file, error);
    g_autoptr(Log) log = loaded ? open_log(service->clock, loaded->config, false, error) : NULL;
    if (!log)
        return NULL;
    if (loaded->n_typos >
        service->loaded->n_typos) { /* or the setting would fall back to its default */
        error_set(error, ERR_INVALID, "%s", loaded->last_typo);
        return NULL;
    }
    if (!manager_prepare(service->manager, loaded->config, error))
        return NULL;
    int place = console_place(loaded->config);
    bool moves_console = place != console_place(service->loaded->config);
    g_autoptr(Server) console = NULL;
    if ((moves_console && !open_console(service, place, &console, error)) ||
        !site_listen(service, loaded->config->http_listen, error))
        return NULL;

    compare_settings(service->loaded->config, loaded->config, loaded->warnings);
    log_replace(service->log, g_steal_pointer(&log));
    if (moves_console) {
        g_clear_pointer(&service->console, server_free);
        service->console = g_steal_pointer(&console);
    }
    manager_configure(service->manager, loaded->config);
    loaded_config_free(service->loaded);
    service->loaded = g_steal_pointer(&loaded);
    return g_ptr_array_ref(service->loaded->warnings);
}

GPtrArray *service_reload(Service *service, GError **error)
{
    g_autoptr(GError) failure = NULL;
    GPtrArray *notes = reload(service, &failure);
    if (!notes) {
        log_line(service->log, LEVEL_MILESTONE,
                 "Reload failed, so the old settings stay in force: %s", failure->message);
        g_propagate_error(error, g_steal_pointer(&failure));
        return NULL;
    }
    log_notes(service->log, notes);
    log_line(service->log, LEVEL_MILESTONE, "Settings reloaded");
    return notes;
}
