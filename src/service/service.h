/* The manager as a program: its settings, its log, its port and its consoles. */
#pragma once

#include "control/server.h"
#include "http/server.h"
#include "service/config_load.h"
#include "service/desk.h"
#include "service/dump_files.h"

typedef struct {
    LoadedConfig *loaded;
    Clock *clock;
    Log *log;
    Transport *transport;
    Manager *manager;
    DumpFiles *dump_files;
    CommandTable commands;
    Server *socket, *console;
    HttpServer *site;
    Desk desk;
    Micros started_at;
} Service;

/* The sections of the console's table. */
extern const Command *const service_commands[];

/* Consumes loaded. Opens the port and starts threads. NULL means *error is set.
 */
Service *service_start(LoadedConfig *loaded, GError **error);
void service_free(Service *service);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Service, service_free)

/* Reads the settings again and applies all of them or none. Logs what happened, and returns the
 * same as lines of text, which the caller owns; NULL means *error is set. */
GPtrArray *service_reload(Service *service, GError **error);
