#include "base/pool.h"

#include <errno.h>
#include <sys/mman.h>

#include "base/lifo.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)0)
#endif

typedef struct {
    LifoNode node;
    _Alignas(max_align_t) char item[];
} Slot;

/* The head of one mapping, which is the free list's arena. The kernel backs a slot when it is first
 * touched, so growing is no more than counting, and needs no lock. */
struct Pool {
    Lifo free_slots;
    size_t item_size, slot_size, max_slots;
    atomic_size_t n_slots;
    _Alignas(LIFO_GRAIN) char slots[];
};

Pool *pool_new(size_t item_size, size_t max_items)
{
    size_t slot_size = (sizeof(Slot) + item_size + LIFO_GRAIN - 1) / LIFO_GRAIN * LIFO_GRAIN;
    if (item_size > LIFO_MAX_ARENA || max_items > (LIFO_MAX_ARENA - sizeof(Pool)) / slot_size) {
        errno = ENOMEM;
        return NULL;
    }
    Pool *pool = mmap(NULL, sizeof(Pool) + max_items * slot_size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pool == MAP_FAILED)
        return NULL;
    *pool = (Pool){.free_slots.arena = (char *)pool,
                   .item_size = item_size,
                   .slot_size = slot_size,
                   .max_slots = max_items};
    return pool;
}

void pool_free(Pool *pool)
{
    ASAN_UNPOISON_MEMORY_REGION(pool->slots, pool_size(pool) * pool->slot_size);
    munmap(pool, sizeof(Pool) + pool->max_slots * pool->slot_size);
}

static Slot *grow(Pool *pool)
{
    size_t n = pool_size(pool);
    while (n < pool->max_slots)
        if (atomic_compare_exchange_weak(&pool->n_slots, &n, n + 1))
            return (Slot *)(pool->slots + n * pool->slot_size);
    /* An item may have come back while another thread took the last new one. */
    return (Slot *)lifo_pop(&pool->free_slots);
}

void *pool_get(Pool *pool)
{
    Slot *slot = (Slot *)lifo_pop(&pool->free_slots);
    if (!slot && !(slot = grow(pool)))
        return NULL;
    ASAN_UNPOISON_MEMORY_REGION(slot->item, pool->item_size);
    return slot->item;
}

void pool_put(Pool *pool, void *item)
{
    Slot *slot = (Slot *)item - 1;
    ASAN_POISON_MEMORY_REGION(item, pool->item_size);
    lifo_push(&pool->free_slots, &slot->node);
}

size_t pool_size(const Pool *pool)
{
    return atomic_load(&pool->n_slots);
}
