/* From registers and a copy of the stack to the chain of callers, by the rules in each module's
 * .eh_frame. libdw's own walker is not used: it reads every module again for each process, and
 * cannot start from the few registers that a sleeping thread shows. */
#pragma once

#include "stacks/arch.h"
#include "stacks/memory.h"
#include "stacks/space.h"

enum { MAX_FRAMES = 256 };

typedef struct {
    uint64_t code; /* the site's address in the process */
    Site *site;
    Registers registers; /* as this function sees them */
} Frame;

typedef struct {
    Frame frames[MAX_FRAMES]; /* innermost first */
    size_t depth;
    bool complete; /* it reaches the thread's first function */
} Backtrace;

void unwind(Space *space, const Registers *registers, const StackCopy *stack, Backtrace *trace);
