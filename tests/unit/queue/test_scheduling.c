#include "unit/unit.h"

#include "queue/backfill.h"

enum { N_TASKS = 60, N_SLOTS = 8, MEMORY = 100 };

static unsigned pick(GRand *random, int min, int max)
{
    return (unsigned)g_rand_int_range(random, min, max + 1);
}

static void spans_agree_with_a_state_for_each_task(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 500; round++) {
        TaskRange all = {pick(random, 1, 9), pick(random, 9, N_TASKS), pick(random, 1, 4)};
        Tasks tasks = tasks_new(all, TASK_WAITING);
        unsigned model[N_TASKS + 1];
        for (unsigned task = 0; task <= N_TASKS; task++)
            model[task] = task_range_has(all, task) ? TASK_WAITING : 0;
        for (int change = 0; change < 8; change++) {
            TaskRange some = {pick(random, 1, 30), pick(random, 30, N_TASKS), pick(random, 1, 7)};
            unsigned set = pick(random, 0, 15) & ~1U, clear = pick(random, 0, 15);
            tasks_change(&tasks, some, set, clear);
            g_autofree char *text = tasks_encode(&tasks);
            g_free(tasks.spans);
            tasks = tasks_decode(text, all.step);
            for (unsigned task = 1; task <= N_TASKS; task++) {
                if (model[task] && task_range_has(some, task))
                    model[task] = (model[task] & ~clear) | set;
                model[task] *= (model[task] & (TASK_WAITING | TASK_RUNNING)) != 0;
                assert_int_equal(tasks_state_of(&tasks, task), model[task]);
            }
        }
        g_free(tasks.spans);
    }
}

static Demand random_demand(GRand *random, int most_slots, bool timed)
{
    unsigned slots = pick(random, 1, most_slots);
    return (Demand){slots, slots + pick(random, 0, 2), .mem_free = pick(random, 0, 40),
                    .seconds = timed ? pick(random, 1, 50) : 0};
}

/* When the wide job starts, if so many narrow ones are offered after it at every second. */
static int64_t start_of_wide_job(unsigned seed, unsigned n_rivals)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(GArray) running = g_array_new(FALSE, FALSE, sizeof(Holding));
    Demand wide = {pick(random, 4, N_SLOTS), N_SLOTS, .mem_free = pick(random, 0, MEMORY)};
    for (int64_t now = 0; now < 1000; now++) {
        g_auto(Backfill) plan = backfill_begin((Room){N_SLOTS, MEMORY}, now);
        Holding granted;
        for (unsigned i = 0; i < running->len; i++)
            if (g_array_index(running, Holding, i).end > now)
                backfill_hold(&plan, g_array_index(running, Holding, i));
        if (now && backfill_offer(&plan, &wide, &granted))
            return now;
        for (unsigned i = 0; i < (now ? n_rivals : 4); i++) {
            Demand narrow = random_demand(random, 2, !now || g_rand_boolean(random));
            Room free = plan.free;
            if (!backfill_offer(&plan, &narrow, &granted))
                continue;
            assert_true(room_holds(free, granted.room));
            g_array_append_val(running, granted);
        }
    }
    return -1;
}

static void backfill_never_delays_a_wide_job(void **state G_GNUC_UNUSED)
{
    for (unsigned seed = 0; seed < 500; seed++) {
        assert_true(start_of_wide_job(seed, 0) > 0);
        assert_int_equal(start_of_wide_job(seed, 5), start_of_wide_job(seed, 0));
    }
}

static void units_and_times_are_grid_engines(void **state G_GNUC_UNUSED)
{
    g_autoptr(Request) request = request_new();
    Resources resources;
    request_decode(request, "resources=h_vmem=1.5g\nresources=h_rss=2K\nresources=h_rt=168::1\n"
                            "resources=arch=!(sparc|x)&lx-*\nfrom_the_future=1\n");
    assert_true(resources_read(request, &resources, NULL));
    assert_int_equal(resources.h_vmem, 1500000000);
    assert_int_equal(resources.h_rss, 2048);
    assert_int_equal(resources.h_rt, 168 * 3600 + 1);

    uint64_t bytes;
    const char *bad[] = {"", "G", "1GB", "-1", "nan", "1e30", "1x"};
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
        assert_false(resource_parse_memory(bad[i], &bytes));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spans_agree_with_a_state_for_each_task),
        cmocka_unit_test(backfill_never_delays_a_wide_job),
        cmocka_unit_test(units_and_times_are_grid_engines),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
