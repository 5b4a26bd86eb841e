#pragma once

#include "model/model.h"

/* A connection from the libibumad stand-in: connection.c */
typedef struct Connection Connection;

typedef struct {
    Model *model;
    GPtrArray *connections;
    int last_file;
} Server;

Connection *connection_new(Server *server, int fd);
void connection_free(void *data);
/* Writes what it can, and returns what to wait for. */
GPollFD connection_flush(Connection *connection);
/* Returns false once the other end has gone. */
bool connection_read(Connection *connection);

/* Obeys one line of standard input, and prints one line of JSON: commands.c */
void command_run(Model *model, const char *line);
