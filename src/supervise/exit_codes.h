/* What a shell or timeout(1) gives for a command that did not end by its own exit. */
#pragma once

#include <errno.h>
#include <sys/wait.h>

enum {
    EXIT_TIMED_OUT = 124,
    EXIT_NOT_STARTED = 125,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNAL_BASE = 128,
};

static inline int exit_code_of_status(int status)
{
    return WIFSIGNALED(status) ? EXIT_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}

static inline int exit_code_of_exec_failure(int number)
{
    return number == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}
