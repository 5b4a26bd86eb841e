#include "unit/unit.h"

#include "base/error.h"
#include "proc/cores.h"

/* Two nodes of four cores. As on most x86 servers, core N has CPUs N and N + 8. */
#define SERVER "pack:2 numa:1 core:4 pu:2(indexes=0,8,1,9,2,10,3,11,4,12,5,13,6,14,7,15)"
enum { N_CPUS = 16, N_CORES = 8 };

static hwloc_topology_t topology;
static CpuSet *allowed;
static unsigned load[N_CPUS];

static int set_up(void **state G_GNUC_UNUSED)
{
    memset(load, 0, sizeof load);
    allowed = hwloc_bitmap_alloc();
    hwloc_bitmap_set_range(allowed, 0, N_CPUS - 1);
    return hwloc_topology_init(&topology) || hwloc_topology_set_synthetic(topology, SERVER) ||
           hwloc_topology_load(topology);
}

static int tear_down(void **state G_GNUC_UNUSED)
{
    hwloc_topology_destroy(topology);
    hwloc_bitmap_free(allowed);
    return 0;
}

#define MACHINE (&(Machine){topology, allowed, load})

static void hold(const CpuSet *cpus)
{
    for (int cpu = -1; (cpu = hwloc_bitmap_next(cpus, cpu)) >= 0;)
        load[cpu]++;
}

static void assert_granted(unsigned slots, const char *expected)
{
    g_autoptr(CpuSet) cpus = cores_choose(MACHINE, slots);
    g_autofree char *text = cpu_set_format(cpus);
    assert_string_equal(text, expected);
    hold(cpus);
}

static void assert_bound(const char *binding, const char *expected)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(CpuSet) cpus = cores_bind(MACHINE, binding, 3, &error);
    g_autofree char *text = cpus ? cpu_set_format(cpus) : NULL;
    if (cpus)
        assert_string_equal(text, expected);
    else
        assert_error(error, expected);
}

TEST(a_job_stays_in_one_node_and_fills_the_fuller)
{
    assert_granted(2, "0-1");
    assert_granted(3, "4-6");
    assert_granted(1, "7");
    assert_granted(2, "2-3");
}

TEST(a_wide_job_spans_nodes_before_it_shares_a_core)
{
    assert_granted(1, "0");
    assert_granted(5, "1,4-7");
    assert_granted(3, "2-3,10");
}

TEST(no_core_is_shared_while_one_is_free_and_no_cpu_either)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (int round = 0; round < 300; round++) {
        memset(load, 0, sizeof load);
        for (unsigned total = 0; total < 2 * N_CPUS;) {
            unsigned slots = (unsigned)g_rand_int_range(random, 1, 7), cores = 0, cpus = 0;
            g_autoptr(CpuSet) granted = cores_choose(MACHINE, slots);
            assert_int_equal(cpu_set_count(granted), slots);
            hold(granted);
            total += slots;
            for (int cpu = 0; cpu < N_CPUS; cpu++) {
                cpus += load[cpu] > 0;
                cores += cpu < N_CORES && load[cpu] + load[cpu + N_CORES] > 0;
            }
            assert_int_equal(cores, MIN(total, N_CORES));
            assert_int_equal(cpus, MIN(total, N_CPUS));
        }
    }
}

TEST(nothing_outside_the_callers_affinity_is_granted)
{
    hwloc_bitmap_list_sscanf(allowed, "5,13-14");
    assert_granted(2, "5,14");
    assert_bound("explicit:1,2", "14");
    assert_bound("explicit:0,0", "CPU 0 is outside the caller's affinity");
    assert_bound("linear:3", "too few cores");
}

TEST(bindings_take_whole_cores)
{
    assert_bound("linear", "0-2,8-10");
    assert_bound("linear:slots", "0-2,8-10");
    assert_bound("linear:2:0,3", "3-4,11-12");
    assert_bound("striding:2:4", "0,4,8,12");
    assert_bound("striding:2:2:1,1", "5,7,13,15");
    assert_bound("explicit:0,1:1,3", "1,7,9,15");
}

TEST(bindings_keep_off_other_jobs_cores)
{
    load[8] = 1;
    assert_bound("linear:4", "4-7,12-15");
    assert_bound("striding:2:4", "1,5,9,13");
    assert_bound("explicit:0,0", "another job holds");
}

TEST(a_binding_that_cannot_be_met_says_why)
{
    assert_bound("linear:9", "too few cores");
    assert_bound("linear:2:1,3", "past this machine's last core");
    assert_bound("striding:65536:65536:0,0", "past this machine's last core");
    assert_bound("explicit:2,0", "no core 0 on socket 2");
    assert_bound("explicit:0", "not SOCKET,CORE");
    assert_bound("linear:0", "not a number");
    assert_bound("striding:2", "it is not linear");
    assert_bound("", "it is not linear");
}

#define ON_SERVER(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    g_setenv("HWLOC_PLUGINS_PATH", "", TRUE);
    const struct CMUnitTest tests[] = {
        ON_SERVER(a_job_stays_in_one_node_and_fills_the_fuller),
        ON_SERVER(a_wide_job_spans_nodes_before_it_shares_a_core),
        ON_SERVER(no_core_is_shared_while_one_is_free_and_no_cpu_either),
        ON_SERVER(nothing_outside_the_callers_affinity_is_granted),
        ON_SERVER(bindings_take_whole_cores),
        ON_SERVER(bindings_keep_off_other_jobs_cores),
        ON_SERVER(a_binding_that_cannot_be_met_says_why),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
