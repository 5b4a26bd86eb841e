/* A read-only web server on a thread of its own. For each request the event loop only hands over a
 * view, which nothing changes while the server writes the answer from it, a piece at a time. So a
 * long answer or a stalled client costs the loop nothing. */
#pragma once

#include <jansson.h>
#include <sys/socket.h>

#include "base/log.h"

enum { HTTP_MOST_CLIENTS = 512 };

#define TYPE_JSON "application/json"
#define TYPE_TEXT "text/plain; charset=utf-8"

typedef struct {
    void *view;
    GString *body; /* to append to */
    size_t step;   /* how many calls came before this one */
    /* The first call may set these. */
    unsigned status;
    void *state;
    GDestroyNotify free_state;

    struct MHD_Connection *connection;
    bool list_has_items;
} HttpCall;

typedef struct {
    const char *path, *type;
    /* Runs on the server's thread, again and again for as long as it returns true. */
    bool (*write)(HttpCall *call);
} HttpRoute;

typedef struct {
    const HttpRoute *routes; /* ended by a row with no path */
    /* Both run on the event loop. */
    void *(*take_view)(void *target, const HttpRoute *route);
    GDestroyNotify free_view;
    void *target;
} HttpSite;

/* "PORT" for loopback, "ADDRESS:PORT", "[ADDRESS]:PORT", or ":PORT" for every IPv4 address. */
bool http_parse_address(const char *text, struct sockaddr_storage *address, GError **error);

typedef struct HttpServer HttpServer;
/* Copies site, and logs where it listens. The caller owns the result; NULL means *error is set. */
HttpServer *http_server_new(const char *address, const HttpSite *site, Log *log, GError **error);
void http_server_free(HttpServer *server);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HttpServer, http_server_free)

/* From the query string; NULL if it is not there. Borrowed, and not yet safe to show. */
const char *http_argument(const HttpCall *call, const char *name);
/* These return false, so that they can end a route's write. The first consumes value. */
bool http_write_json(HttpCall *call, json_t *value);
bool http_fail(HttpCall *call, unsigned status, const char *cause);
/* For /healthz; ailment is NULL if all is well. */
bool http_write_verdict(HttpCall *call, const char *ailment);

/* For a long answer: an object of head's members and then lists, whose items are written one by
 * one. Consumes head, which must not be empty; with NULL it ends one list and opens the next. */
void http_open_list(HttpCall *call, json_t *head, const char *key);
/* Comes before each item. */
void http_begin_item(HttpCall *call);
/* Ends the object too, and returns false. */
bool http_close_list(HttpCall *call);
