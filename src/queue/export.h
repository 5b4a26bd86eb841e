/* The queue and its jobs' usage over HTTP. It shows only what qstat shows to every user. */
#pragma once

#include "http/server.h"
#include "queue/queue.h"

/* Borrows queue. The caller owns the result; NULL means *error is set. */
HttpServer *queue_export(Queue *queue, const char *address, GError **error);
