/* The system calls in which threads are found waiting. */
#pragma once

#include <stdbool.h>

typedef enum {
    SYSCALL_MOVES_DATA = 1,     /* it wakes and returns because bytes came or went */
    SYSCALL_NAPS = 2,           /* a thread just out of it has been asleep */
    SYSCALL_FRAGILE = 4,        /* a stop makes it fail with EINTR, and it is safe to start again */
    SYSCALL_ENDS_BY_ITSELF = 8, /* it waits for nothing but the clock */
} SyscallTrait;

/* NULL for a call that is not listed. */
const char *syscall_name(long number);
bool syscall_has(long number, SyscallTrait trait);
