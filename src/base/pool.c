#include "base/pool.h"

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <sys/mman.h>

#include "base/lifo.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)0)
#endif

enum { LARGEST_BATCH = 16, FEWEST_BATCHES = 64 };

/* Free slots go about in batches, so that most gets and puts need no compare-and-swap. A batch is a
 * list that belongs to whoever holds its first slot. */
typedef struct Slot Slot;
struct Slot {
    LifoNode node;
    uint32_t length; /* of the batch from here on */
    Slot *rest;
    _Alignas(max_align_t) char item[];
};

/* The head of one mapping, which is the free list's arena. The kernel backs a slot when it is first
 * touched, so growing is no more than counting, and needs no lock. */
struct Pool {
    Lifo batches;
    uint64_t serial; /* unlike its address, never used again */
    pthread_key_t on_thread_end;
    size_t batch_size; /* 0 if threads keep nothing */
    size_t item_size, slot_size, max_slots;
    atomic_size_t n_slots;
    _Alignas(LIFO_GRAIN) char slots[];
};

/* A thread keeps a batch of one pool, the first that it uses. */
static _Thread_local struct {
    uint64_t serial; /* 0 if none */
    Slot *batch;
} own;

static void share(Pool *pool, Slot *batch)
{
    if (batch)
        lifo_push(&pool->batches, &batch->node);
}

static void disown(void *pool)
{
    share(pool, own.batch);
    own.serial = 0;
    own.batch = NULL;
}

static bool may_keep(Pool *pool)
{
    if (!own.serial && pool->batch_size && pthread_setspecific(pool->on_thread_end, pool) == 0)
        own.serial = pool->serial;
    return own.serial == pool->serial;
}

static size_t mapped_size(const Pool *pool)
{
    return sizeof(Pool) + pool->max_slots * pool->slot_size;
}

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
    static _Atomic uint64_t n_pools;
    size_t batch_size = max_items / FEWEST_BATCHES;
    *pool = (Pool){.batches.arena = (char *)pool,
                   .serial = ++n_pools,
                   .batch_size = batch_size < LARGEST_BATCH ? batch_size : LARGEST_BATCH,
                   .item_size = item_size,
                   .slot_size = slot_size,
                   .max_slots = max_items};
    int failure = pthread_key_create(&pool->on_thread_end, disown);
    if (!failure)
        return pool;
    munmap(pool, mapped_size(pool));
    errno = failure;
    return NULL;
}

void pool_free(Pool *pool)
{
    if (own.serial == pool->serial)
        disown(pool);
    pthread_key_delete(pool->on_thread_end);
    ASAN_UNPOISON_MEMORY_REGION(pool->slots, pool_size(pool) * pool->slot_size);
    munmap(pool, mapped_size(pool));
}

static Slot *take_batch(Pool *pool)
{
    Slot *batch = (Slot *)lifo_pop(&pool->batches);
    if (batch)
        return batch;
    for (size_t n = pool_size(pool); n < pool->max_slots;)
        if (atomic_compare_exchange_weak(&pool->n_slots, &n, n + 1))
            return (Slot *)(pool->slots + n * pool->slot_size);
    /* A batch may have come back while another thread took the last new slot. */
    return (Slot *)lifo_pop(&pool->batches);
}

void *pool_get(Pool *pool)
{
    bool keeps = may_keep(pool);
    Slot *slot = keeps && own.batch ? own.batch : take_batch(pool);
    if (!slot)
        return NULL;
    if (keeps)
        own.batch = slot->rest;
    else
        share(pool, slot->rest);
    ASAN_UNPOISON_MEMORY_REGION(slot->item, pool->item_size);
    return slot->item;
}

void pool_put(Pool *pool, void *item)
{
    ASAN_POISON_MEMORY_REGION(item, pool->item_size);
    bool keeps = may_keep(pool);
    Slot *slot = (Slot *)item - 1, *rest = keeps ? own.batch : NULL;
    if (rest && rest->length == pool->batch_size) {
        share(pool, rest);
        rest = NULL;
    }
    slot->rest = rest;
    slot->length = rest ? rest->length + 1 : 1;
    if (keeps)
        own.batch = slot;
    else
        share(pool, slot);
}

size_t pool_size(const Pool *pool)
{
    return atomic_load(&pool->n_slots);
}
