/* What all the commands share: reaching the daemon, and printing. */
#pragma once

#include <stdio.h>

#include "control/client.h"
#include "queue/request.h"

enum { EXIT_BAD_FLAG = 2 };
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

/* Prints "PROGRAM: MESSAGE" on standard error, made printable, and returns status. */
int complain(int status, const char *format, ...) G_GNUC_PRINTF(2, 3);
int refuse_flag(const char *flag);
/* Which of the letters a flag such as -j is, or -1. */
int flag_index(const char *flag, const char *letters);
/* Consumes value. */
void print_json(json_t *value);

/* Appends the items of a comma-separated list. */
void list_add_items(GPtrArray *list, const char *items);
/* A list of strings that owns them, and a borrowed view of one that ends with NULL. */
GPtrArray *list_new(void);
char **list_words(GPtrArray *list);

/* The caller's login name, or its number if it has none. */
const char *own_name(void);

typedef struct {
    char text[40];
} ShortText;
ShortText format_time(const char *format, int64_t seconds);
#define LONG_DATE "%a %b %e %H:%M:%S %Y"
/* As in "3.016M". */
ShortText format_bytes(double bytes, int decimals);
