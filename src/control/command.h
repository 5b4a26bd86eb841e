/* A table of commands, and their replies as text and JSON at once. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>
#include <sys/socket.h>

typedef struct Reply Reply;
struct Reply {
    GString *text;  /* printable, in whole lines */
    json_t *result; /* an object */
    char *packed;   /* set by reply_pack, in place of result */
    bool failed;
    bool may_change;     /* the caller's right */
    struct ucred caller; /* on a Unix socket */
    bool ends_session;   /* the caller asked to leave */
    /* Set by whoever waits for it, who clears it if the caller goes away. */
    void (*deliver)(void *data, const Reply *reply);
    void *data;
};

Reply *reply_new(bool may_change);
void reply_line(Reply *reply, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Consumes value. */
void reply_set(Reply *reply, const char *key, json_t *value);
/* Appends to the array under key, which reply_set has made. Consumes value. */
void reply_append(Reply *reply, const char *key, json_t *value);
/* As it travels to a program. The caller frees the result. */
char *reply_encode(const Reply *reply);
/* Encodes a finished reply ahead of time, which another thread may do to spare the loop. */
void reply_pack(Reply *reply);
/* Each of these delivers the reply and frees it. A command ends with one, at once or later. */
void reply_send(Reply *reply);
void reply_fail(Reply *reply, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Returns false, having failed the reply, if the caller may only read. */
bool reply_require_right_to_change(Reply *reply);

typedef struct {
    const char *name;
    const char *usage; /* of the arguments */
    unsigned min_words, max_words;
    bool changes;
    const char *help;
    /* words is valid during the call, and ends with NULL. */
    void (*run)(void *target, char **words, Reply *reply);
} Command;

typedef struct {
    const Command *const *sections; /* each ends with a row that has no name; NULL ends the list */
    void *target;
    /* Zero stands for LONGEST_COMMAND and MOST_SESSIONS. */
    size_t longest_command;
    unsigned most_sessions;
} CommandTable;

/* Runs words[0], which may also be help or quit. Consumes reply. */
void command_run(const CommandTable *table, char **words, Reply *reply);

/* Takes a flag out of a vector whose words it owns, and returns whether it was there. */
bool words_take(char **words, const char *flag);
