/* A lock-free pool of items of one size. It grows on demand, up to a bound, and never shrinks.
 * Any thread may get and put, and an item may be put by another thread than the one that got it.
 * Depends on libc alone. */
#pragma once

#include <stddef.h>

typedef struct Pool Pool;

/* Reserves address space for max_items; memory is taken only as items are first used. NULL, with
 * errno set, if that space cannot be had or would pass 1 GiB. */
Pool *pool_new(size_t item_size, size_t max_items);
/* Frees the items too, even those still out. No other thread may be using the pool,
 * or, having used it, be ending. */
void pool_free(Pool *pool);

/* An item aligned as malloc's are, with undefined contents; NULL if max_items are out. Until it
 * ends, each other thread may keep up to 16 free items, or max_items / 64 if that is fewer; those
 * count as out. */
void *pool_get(Pool *pool);
void pool_put(Pool *pool, void *item);

/* How many items the pool has grown to. */
size_t pool_size(const Pool *pool);
