/* Preloaded into a rank, this makes Open MPI's own free list spin during MPI_Init. */
#include "hung.h"

int opal_free_list_grow_st(void)
{
    say("ready");
    broken_push();
    return 0;
}
