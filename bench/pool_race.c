/* pool-race CONTENDER THREADS HELD: each thread gets HELD items, writes to them and puts them back,
 * over and over. With HELD 0, one thread gets and hands each item to another, which puts it.
 * Prints the nanoseconds of wall time for each get and put. */
#include <opal_config.h>

#include <ck_ring.h>
#include <ck_stack.h>
#include <opal/class/opal_lifo.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/lifo.h"
#include "base/pool.h"

enum { ITEM_SIZE = 320, MAX_THREADS = 16, MAX_HELD = 64, RING_SIZE = 256, N_ITEMS = 4096 };
enum { PAIRS = 1 << 23 /* for each thread */ };

typedef struct {
    _Alignas(64) union {
        LifoNode node;
        opal_list_item_t opal;
        ck_stack_entry_t ck;
    };
    char bytes[ITEM_SIZE];
} Item;

static Item items[N_ITEMS];
static Pool *pool;
static Lifo lifo = {.arena = (char *)items};
static _Alignas(128) opal_lifo_t opal;
static _Alignas(128) ck_stack_t ck;
static _Alignas(128) ck_ring_t ring;
static _Alignas(128) ck_ring_buffer_t ring_slots[RING_SIZE];
static _Alignas(128) size_t n_held;
static pthread_barrier_t start;

typedef void *Get(void);
typedef void Put(void *item);

/* These are inlined for each contender, as are the peers' own calls. */
#define TEMPLATE static inline __attribute__((always_inline))

TEMPLATE void *get_and_touch(Get *get)
{
    Item *item = get();
    ((volatile char *)item->bytes)[0] = 1;
    return item;
}

TEMPLATE void hand_over(bool is_giver, Get *get, Put *put)
{
    for (size_t done = 0; done < PAIRS; done++) {
        void *item = is_giver ? get_and_touch(get) : NULL;
        while (is_giver ? !ck_ring_enqueue_spsc(&ring, ring_slots, item)
                        : !ck_ring_dequeue_spsc(&ring, ring_slots, &item))
            ck_pr_stall();
        if (!is_giver)
            put(item);
    }
}

TEMPLATE void *race(size_t thread_number, Get *get, Put *put)
{
    void *held[MAX_HELD];
    const size_t count = n_held;
    pthread_barrier_wait(&start);
    if (count == 0)
        hand_over(thread_number == 0, get, put);
    for (size_t done = 0; count > 0 && done < PAIRS; done += count) {
        for (size_t i = 0; i < count; i++)
            held[i] = get_and_touch(get);
        for (size_t i = 0; i < count; i++)
            put(held[i]);
    }
    return NULL;
}

// NOLINTBEGIN(bugprone-macro-parentheses): it defines functions
#define CONTENDER(name, get, put)                                                                  \
    TEMPLATE void *get_##name(void)                                                                \
    {                                                                                              \
        return (get);                                                                              \
    }                                                                                              \
    TEMPLATE void put_##name(void *item)                                                           \
    {                                                                                              \
        (put);                                                                                     \
    }                                                                                              \
    static void *race_##name(void *number)                                                         \
    {                                                                                              \
        return race((size_t)number, get_##name, put_##name);                                       \
    }
// NOLINTEND(bugprone-macro-parentheses)

/* Each peer's calls are those that are safe for many threads and against ABA. */
CONTENDER(tacet_pool, pool_get(pool), pool_put(pool, item))
CONTENDER(tacet_lifo, lifo_pop(&lifo), lifo_push(&lifo, item))
CONTENDER(opal, opal_lifo_pop_atomic(&opal), opal_lifo_push_atomic(&opal, item))
CONTENDER(ck, ck_stack_pop_mpmc(&ck), ck_stack_push_mpmc(&ck, item))

typedef void *Race(void *thread_number);

static Race *fill(Put *put, Race *its_race)
{
    for (size_t i = 1; i < N_ITEMS; i++) { /* a Lifo's arena has no node at its start */
        OBJ_CONSTRUCT(&items[i].opal, opal_list_item_t);
        put(&items[i]);
    }
    return its_race;
}

static Race *prepare(const char *contender)
{
    pool = pool_new(sizeof(Item), N_ITEMS);
    OBJ_CONSTRUCT(&opal, opal_lifo_t);
    ck_ring_init(&ring, RING_SIZE);
    return strcmp(contender, "pool") == 0        ? race_tacet_pool
           : strcmp(contender, "lifo") == 0      ? fill(put_tacet_lifo, race_tacet_lifo)
           : strcmp(contender, "opal_lifo") == 0 ? fill(put_opal, race_opal)
           : strcmp(contender, "ck_stack") == 0  ? fill(put_ck, race_ck)
                                                 : NULL;
}

static double nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

/* Thread n gets the n-th CPU that we may use, so that they really do contend. */
static void start_pinned(pthread_t *thread, size_t number, Race *its_race)
{
    cpu_set_t allowed, one = {0};
    sched_getaffinity(0, sizeof allowed, &allowed);
    size_t cpu = 0;
    for (size_t n = number % (size_t)CPU_COUNT(&allowed); !CPU_ISSET(cpu, &allowed) || n-- > 0;)
        cpu++;
    CPU_SET(cpu, &one);
    pthread_create(thread, NULL, its_race, (void *)number);
    pthread_setaffinity_np(*thread, sizeof one, &one);
}

int main(int argc, char **argv)
{
    Race *chosen = argc == 4 ? prepare(argv[1]) : NULL;
    size_t n_threads = chosen ? strtoul(argv[2], NULL, 10) : 0;
    n_held = chosen ? strtoul(argv[3], NULL, 10) : 0;
    if (n_threads < 1 || n_threads > MAX_THREADS || (n_held == 0 && n_threads != 2) ||
        n_held > MAX_HELD) {
        fputs("usage: pool-race pool|lifo|opal_lifo|ck_stack THREADS HELD\n", stderr);
        return 2;
    }
    pthread_t threads[MAX_THREADS];
    pthread_barrier_init(&start, NULL, (unsigned)n_threads + 1);
    for (size_t i = 0; i < n_threads; i++)
        start_pinned(&threads[i], i, chosen);
    double began = nanoseconds();
    pthread_barrier_wait(&start);
    for (size_t i = 0; i < n_threads; i++)
        pthread_join(threads[i], NULL);
    printf("%.2f\n", (nanoseconds() - began) / (double)(PAIRS * (n_held ? n_threads : 1)));
    return 0;
}
