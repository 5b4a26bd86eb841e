/* Ways in to a command table. Each is served by GLib's default main context. */
#pragma once

#include "control/command.h"

enum { MOST_SESSIONS = 64 };

typedef struct Server Server;

/* Each borrows table, and returns what the caller owns; NULL means *error is set. */

/* Anyone may connect and read; root and our own user may change things. */
Server *server_on_unix_socket(const CommandTable *table, const char *path, GError **error);
/* On 127.0.0.1, for reading alone, since TCP does not say who calls. */
Server *server_on_loopback(const CommandTable *table, unsigned port, const char *prompt,
                           GError **error);
/* Falls idle for good when standard input ends. */
Server *server_on_standard_streams(const CommandTable *table, const char *prompt);

void server_free(Server *server);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Server, server_free)
