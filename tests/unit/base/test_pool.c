/* Uses libc and cmocka's assertions alone, so that it also runs cross-compiled. */
#include "unit/unit.h"

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/lifo.h"
#include "base/pool.h"

enum { N_THREADS = 4, ROUNDS = 100000 };

TEST(the_pool_grows_on_demand_and_stops_at_its_bound)
{
    Pool *pool = pool_new(100, 3);
    void *items[3];
    for (size_t i = 0; i < 3; i++) {
        assert_int_equal(pool_size(pool), i);
        items[i] = pool_get(pool);
        assert_non_null(items[i]);
    }
    assert_null(pool_get(pool));

    pool_put(pool, items[0]);
    pool_put(pool, items[2]);
    assert_ptr_equal(pool_get(pool), items[2]);
    assert_ptr_equal(pool_get(pool), items[0]);
    assert_null(pool_get(pool));
    assert_int_equal(pool_size(pool), 3);
    pool_free(pool);
}

TEST(items_of_any_size_are_aligned_and_apart)
{
    for (size_t size = 1; size <= 200; size++) {
        Pool *pool = pool_new(size, 2);
        uint8_t *first = pool_get(pool), *second = pool_get(pool);
        assert_int_equal((uintptr_t)second % _Alignof(max_align_t), 0);
        memset(second, 0xee, size);
        pool_put(pool, second);
        memset(first, 0xff, size);
        assert_ptr_equal(pool_get(pool), second);
        assert_int_equal(second[0], 0xee);
        assert_null(pool_get(pool));
        pool_free(pool);
    }
}

TEST(a_pool_past_the_limit_is_refused)
{
    assert_null(pool_new(1024, 1 << 20));
    assert_null(pool_new(SIZE_MAX, 1));
    assert_null(pool_new(1, SIZE_MAX));
}

/* ThreadSanitizer holds a lock during each atomic operation, so a fault there would deadlock. */
#ifndef __SANITIZE_THREAD__
static struct {
    Lifo *lifo; /* alone on its page */
    LifoNode *kept;
} rival;

static void pop_two_and_push_the_first(int signal_number G_GNUC_UNUSED)
{
    mprotect(rival.lifo, sizeof(Lifo), PROT_READ | PROT_WRITE);
    LifoNode *first = lifo_pop(rival.lifo);
    rival.kept = lifo_pop(rival.lifo);
    lifo_push(rival.lifo, first);
}

/* With the top read-only, a pop faults at its compare-and-swap: just where ABA needs it stalled. */
TEST(a_stalled_pop_notices_that_the_top_went_and_came_back)
{
    static struct {
        _Alignas(LIFO_GRAIN) LifoNode node;
    } arena[4];
    Lifo *lifo =
        mmap(NULL, sizeof(Lifo), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *lifo = (Lifo){.arena = (char *)arena};
    for (size_t i = 3; i > 0; i--)
        lifo_push(lifo, &arena[i].node);

    rival.lifo = lifo;
    struct sigaction before, on_fault = {.sa_handler = pop_two_and_push_the_first};
    sigaction(SIGSEGV, &on_fault, &before);
    mprotect(lifo, sizeof(Lifo), PROT_READ);
    LifoNode *popped = lifo_pop(lifo);
    sigaction(SIGSEGV, &before, NULL);

    assert_ptr_equal(popped, &arena[1].node);
    assert_ptr_equal(rival.kept, &arena[2].node);
    assert_ptr_equal(lifo_pop(lifo), &arena[3].node);
    assert_null(lifo_pop(lifo));
    munmap(lifo, sizeof(Lifo));
}
#endif

typedef struct {
    Pool *pool;
    pthread_t thread;
    size_t n_got, n_shared;
} Worker;

typedef struct {
    const Worker *volatile owner; /* not atomic: ThreadSanitizer checks the pool's ordering */
} Item;

static void *get_and_put(void *data)
{
    Worker *worker = data;
    for (size_t round = 0; round < ROUNDS; round++) {
        Item *held[3];
        size_t n_held = 0;
        while (n_held <= round % 3 && (held[n_held] = pool_get(worker->pool)))
            held[n_held++]->owner = worker;
        worker->n_got += n_held;
        for (size_t i = 0; i < n_held; i++) {
            worker->n_shared += held[i]->owner != worker;
            pool_put(worker->pool, held[i]);
        }
    }
    return NULL;
}

/* Returns how many gets succeeded. */
static size_t fight_over(size_t max_items)
{
    Pool *pool = pool_new(sizeof(Item), max_items);
    Worker workers[N_THREADS];
    for (size_t i = 0; i < N_THREADS; i++) {
        workers[i] = (Worker){.pool = pool};
        assert_int_equal(pthread_create(&workers[i].thread, NULL, get_and_put, &workers[i]), 0);
    }
    size_t n_got = 0, n_shared = 0, n_left = 0;
    for (size_t i = 0; i < N_THREADS; i++) {
        pthread_join(workers[i].thread, NULL);
        n_got += workers[i].n_got;
        n_shared += workers[i].n_shared;
    }
    while (n_left <= max_items && pool_get(pool))
        n_left++;
    assert_int_equal(n_shared, 0);
    assert_int_equal(n_left, max_items);
    pool_free(pool);
    return n_got;
}

TEST(threads_never_share_or_lose_an_item_of_a_pool_that_runs_dry)
{
    assert_true(fight_over(2) > 0);
}

TEST(no_get_fails_while_the_bound_covers_what_all_threads_hold)
{
    size_t gets_of_one_thread = 0;
    for (size_t round = 0; round < ROUNDS; round++)
        gets_of_one_thread += round % 3 + 1;
    assert_int_equal(fight_over(N_THREADS * 3), N_THREADS * gets_of_one_thread);
}

TEST(threads_that_end_give_back_the_items_that_they_kept)
{
    assert_true(fight_over(128) > 0);
}

enum { BIG_POOL = 2048 };

typedef struct {
    Pool *pool;
    void *items[BIG_POOL];
    pthread_barrier_t step;
} Handover;

static void *put_all_and_linger(void *data)
{
    Handover *handover = data;
    for (size_t i = 0; i < BIG_POOL; i++)
        pool_put(handover->pool, handover->items[i]);
    pthread_barrier_wait(&handover->step);
    pthread_barrier_wait(&handover->step);
    return NULL;
}

static size_t get_all(Pool *pool, void **items)
{
    size_t n = 0;
    while (n < BIG_POOL && (items[n] = pool_get(pool)))
        n++;
    return n;
}

TEST(a_thread_that_only_puts_keeps_no_more_than_sixteen_items)
{
    static Handover handover;
    handover.pool = pool_new(1, BIG_POOL);
    pthread_barrier_init(&handover.step, NULL, 2);
    assert_int_equal(get_all(handover.pool, handover.items), BIG_POOL);

    pthread_t putter;
    pthread_create(&putter, NULL, put_all_and_linger, &handover);
    pthread_barrier_wait(&handover.step);
    assert_int_equal(get_all(handover.pool, handover.items), BIG_POOL - 16);
    pthread_barrier_wait(&handover.step);
    pthread_join(putter, NULL);
    assert_int_equal(get_all(handover.pool, handover.items), 16);
    pool_free(handover.pool);
}

TEST(one_thread_keeps_the_items_of_two_pools_apart)
{
    static void *items[2][BIG_POOL];
    Pool *pools[2] = {pool_new(1, BIG_POOL), pool_new(1, BIG_POOL)};
    for (size_t p = 0; p < 2; p++)
        assert_int_equal(get_all(pools[p], items[p]), BIG_POOL);
    for (size_t i = 0; i < 100; i++)
        for (size_t p = 0; p < 2; p++)
            pool_put(pools[p], items[p][i]);
    for (size_t i = 100; i-- > 0;)
        for (size_t p = 0; p < 2; p++)
            assert_ptr_equal(pool_get(pools[p]), items[p][i]);
    pool_free(pools[0]);
    pool_free(pools[1]);
}

static void report_spin(int signal_number G_GNUC_UNUSED)
{
    static const char message[] = "watchdog: a thread spins\n";
    _exit(write(STDERR_FILENO, message, sizeof message - 1) > 0 ? 3 : 4);
}

/* Counts CPU time, so that a busy machine cannot set it off. */
static void start_watchdog(void)
{
    const char *seconds = getenv("WATCHDOG_SECONDS");
    signal(SIGPROF, report_spin);
    struct itimerval limit = {.it_value.tv_sec = seconds ? strtol(seconds, NULL, 10) : 60};
    setitimer(ITIMER_PROF, &limit, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_pool_grows_on_demand_and_stops_at_its_bound),
        cmocka_unit_test(items_of_any_size_are_aligned_and_apart),
        cmocka_unit_test(a_pool_past_the_limit_is_refused),
#ifndef __SANITIZE_THREAD__
        cmocka_unit_test(a_stalled_pop_notices_that_the_top_went_and_came_back),
#endif
        cmocka_unit_test(threads_never_share_or_lose_an_item_of_a_pool_that_runs_dry),
        cmocka_unit_test(no_get_fails_while_the_bound_covers_what_all_threads_hold),
        cmocka_unit_test(threads_that_end_give_back_the_items_that_they_kept),
        cmocka_unit_test(a_thread_that_only_puts_keeps_no_more_than_sixteen_items),
        cmocka_unit_test(one_thread_keeps_the_items_of_two_pools_apart),
    };
    start_watchdog();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
