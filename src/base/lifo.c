#include "base/lifo.h"

/* In turns of an empty loop, each about a cycle: the longest wait is a few microseconds. */
enum { FIRST_WAIT = 512, LONGEST_WAIT = 8192 };

unsigned lifo_back_off(unsigned last_wait)
{
    unsigned wait = last_wait ? last_wait * 2 : FIRST_WAIT;
    if (wait > LONGEST_WAIT)
        wait = LONGEST_WAIT;
    for (unsigned turn = 0; turn < wait; turn++)
        atomic_signal_fence(memory_order_seq_cst); /* keeps the compiler from dropping the loop */
    return wait;
}
