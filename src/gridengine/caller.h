/* Reaching the daemon, and reading its replies. */
#pragma once

#include "control/client.h"
#include "gridengine/output.h"
#include "queue/request.h"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* The system service if the machine has one, else the user's own daemon, which is started if it is
 * wanted and not running. */
Client *daemon_reach(bool start, GError **error);

/* Sends the words of head and then of tail, which may be NULL. Returns the whole reply, which the
 * caller owns. ERR_DENIED is the daemon's refusal, and ERR_CONFLICT its end before it answered. */
json_t *daemon_call(const char *const *head, char *const *tail, GError **error);

/* The same, but a failure is printed. */
json_t *daemon_ask(const char *const *head, char *const *tail);

/* Borrowed members of a reply. */
const char *reply_text(const json_t *reply);
json_t *reply_member(const json_t *reply, const char *key);
/* The request of one of the jobs that "show" gives. */
Request *shown_request(const json_t *job);
/* Prints each string of a member that is an array, and returns their number. */
size_t print_remarks(FILE *out, const char *prefix, const json_t *reply, const char *key);
