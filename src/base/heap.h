/* Memory that is ready before it is needed. The first touch of a page costs more than routing does
 * with it, in a virtual machine above all. */
#pragma once

#include "base/clock.h"

/* Has malloc keep one heap, and keep what is freed. Before any thread starts. */
void heap_retain(void);

/* Start with {.clock = clock}. */
typedef struct {
    Clock *clock;
    size_t bytes;
    Background *job;
} HeapWarmer;

/* Off the loop, makes sure that this much free heap has been touched, unless it is already at work.
 */
void heap_warm(HeapWarmer *warmer, size_t bytes);
/* Waits for it, so that the memory is free to use. */
void heap_warmer_stop(HeapWarmer *warmer);
