/* Calling a daemon's commands over its Unix socket. Every call blocks. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>
#include <sys/un.h>

typedef struct Client Client;

/* The caller owns the result; NULL means *error is set. */
Client *client_connect(const char *path, GError **error);
void client_free(Client *client);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Client, client_free)

/* For a daemon whose command table has its own limit. */
void client_set_longest_command(Client *client, size_t bytes);

/* An object of "ok", "text" and "result", which the caller owns; NULL means *error is set. */
json_t *client_call(Client *client, char **words, GError **error);

bool unix_address(const char *path, struct sockaddr_un *address, GError **error);
