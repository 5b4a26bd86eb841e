/* What the manager serves over HTTP: the page, its JSON and the metrics. */
#pragma once

#include "http/server.h"
#include "service/service.h"

/* Moves the service's web server to this address, or with NULL ends it. If that fails, it goes on
 * where it was. */
bool site_listen(Service *service, const char *address, GError **error);

/* What each route is given. */
typedef struct {
    FabricView fabric;
    json_t *status; /* as the console's; only for the routes that show it */
} SiteView;

/* The routes that have files of their own. */
bool site_write_metrics(HttpCall *call);
bool site_write_map(HttpCall *call);

/* Fails the call if there is none. */
const Plan *site_require_plan(HttpCall *call);
