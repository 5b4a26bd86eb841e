/* One caller's conversation with a command table. It waits only in the event loop, and reads no
 * command until the last reply has gone, so a caller that never reads costs one reply's memory. */
#pragma once

#include "control/command.h"

enum { LONGEST_COMMAND = 4096 };

typedef struct Session Session;

typedef struct {
    const CommandTable *table;
    int in_fd, out_fd; /* borrowed */
    bool may_change;
    /* With a prompt, commands are typed lines. Without, a command is a JSON array of words on one
     * line, and its reply a line with an object of "ok", "text" and "result". */
    const char *prompt;
    void (*ended)(void *data, Session *session); /* must free the session */
    void (*swelled)(void *data);                 /* its bulk has grown; must not free it */
    void *data;
    struct ucred caller;
} SessionSetup;

Session *session_new(const SessionSetup *setup);
void session_free(Session *session);
const SessionSetup *session_setup(const Session *session);
/* The memory that a long command or reply takes while it is under way; otherwise 0. */
size_t session_bulk(const Session *session);
