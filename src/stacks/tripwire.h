/* Notices a thread passing one instruction, by a hardware breakpoint that only counts. The thread
 * gets no signal, pays for one passing at most, and is rid of it when this process ends. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* A descriptor for the caller to close, or -1 where kernel.perf_event_paranoid is above 2, a
 * container forbids it or descriptors are getting scarce. */
int tripwire_set(pid_t tid, uint64_t address);

/* False for -1. */
bool tripwire_is_tripped(int tripwire);
