/* A lock-free stack of nodes that all lie in one arena. Any thread may push and pop.
 *
 * The top is one 64-bit word: a node's place in the arena, and above it a tag that every pop
 * raises. A pop that stalls after reading the top node's link therefore fails even if that node is
 * on top again (the ABA problem), short of exactly a multiple of 2^40 pops in between.
 * tests/spin/lifo.pml models these steps. */
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

/* Nodes lie at multiples of this, so that two of them never share a cache line. */
#define LIFO_GRAIN 64
#define LIFO_PLACE_BITS 24
#define LIFO_MAX_ARENA ((size_t)LIFO_GRAIN << LIFO_PLACE_BITS)

#define LIFO_ONE_TAG ((uint64_t)1 << LIFO_PLACE_BITS)
#define LIFO_PLACE_MASK (LIFO_ONE_TAG - 1)

_Static_assert(ATOMIC_LLONG_LOCK_FREE == 2, "the processor needs a 64-bit compare-and-swap");

/* A stalled pop may read a node that another thread has popped, so the node must stay mapped and
 * its owner must leave it alone. */
typedef struct {
    _Atomic uint32_t below;
} LifoNode;

/* Start with {.arena = arena}. Place 0 means "none", so the arena's first grain holds no node. */
typedef struct {
    _Alignas(LIFO_GRAIN) _Atomic uint64_t top;
    _Alignas(LIFO_GRAIN) char *arena;
} Lifo;

/* Keeps the loser of a race off the top's cache line for a while. Takes the last wait's length, 0
 * at first, and returns this one's. */
unsigned lifo_back_off(unsigned last_wait);

/* What the caller wrote before the push is visible to the thread that pops the node. */
static inline void lifo_push(Lifo *lifo, LifoNode *node)
{
    uint64_t place = (uint64_t)((char *)node - lifo->arena) / LIFO_GRAIN;
    for (unsigned wait = 0;; wait = lifo_back_off(wait)) {
        uint64_t top = atomic_load_explicit(&lifo->top, memory_order_relaxed);
        atomic_store_explicit(&node->below, (uint32_t)(top & LIFO_PLACE_MASK),
                              memory_order_relaxed);
        uint64_t pushed = (top & ~LIFO_PLACE_MASK) | place;
        if (atomic_compare_exchange_strong_explicit(&lifo->top, &top, pushed, memory_order_release,
                                                    memory_order_relaxed))
            return;
    }
}

/* NULL if the stack is empty. */
static inline LifoNode *lifo_pop(Lifo *lifo)
{
    for (unsigned wait = 0;; wait = lifo_back_off(wait)) {
        uint64_t top = atomic_load_explicit(&lifo->top, memory_order_acquire);
        if (!(top & LIFO_PLACE_MASK))
            return NULL;
        LifoNode *node = (LifoNode *)(lifo->arena + (top & LIFO_PLACE_MASK) * LIFO_GRAIN);
        uint64_t next_tag = (top & ~LIFO_PLACE_MASK) + LIFO_ONE_TAG;
        uint64_t popped = next_tag | atomic_load_explicit(&node->below, memory_order_relaxed);
        if (atomic_compare_exchange_strong_explicit(&lifo->top, &top, popped, memory_order_acquire,
                                                    memory_order_relaxed))
            return node;
    }
}
