#pragma once

#include "sm/scheduler.h"

/* Represses the trap, which its sender would otherwise repeat, and has a master look into it. */
void traps_receive(Scheduler *scheduler, Transport *transport, const Mad *trap);
