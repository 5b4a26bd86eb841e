/* What a shell or timeout(1) gives for a command that did not end by its own exit. */
#pragma once

enum {
    EXIT_TIMED_OUT = 124,
    EXIT_NOT_STARTED = 125,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNAL_BASE = 128,
};
