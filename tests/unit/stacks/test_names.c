#include "unit/unit.h"

#include "stacks/symbols.h"
#include "stacks/targets.h"

static void assert_reads_as(const char *symbol, const char *wanted)
{
    g_autofree char *name = symbol_readable(symbol);
    assert_string_equal(name, wanted);
}

TEST(symbols_lose_versions_clone_suffixes_and_parameters)
{
    assert_reads_as("pthread_cond_wait@@GLIBC_2.3.2", "pthread_cond_wait");
    assert_reads_as("push.constprop.0.isra.0", "push");
    assert_reads_as("main.worker", "main.worker");
    assert_reads_as("_ZNK4Grid4stepEPFviE.cold", "Grid::step");
    assert_reads_as("_ZN12_GLOBAL__N_14TaskclEv", "(anonymous namespace)::Task::operator()");
    assert_reads_as("_Znot_mangled", "_Znot_mangled");
}

static void assert_explained(Obstacles obstacles, const char *part)
{
    g_autofree char *explanation = obstacles_explain(&obstacles);
    assert_contains(explanation, part);
}

TEST(each_obstacle_to_tracing_has_its_mend)
{
    assert_explained((Obstacles){.owner = 7, .self = 7}, "PR_SET_DUMPABLE");
    assert_explained((Obstacles){.owner = 7, .self = 7, .dumpable = true, .yama_scope = 1},
                     "sysctl kernel.yama.ptrace_scope=0");
    assert_explained((Obstacles){.owner = 7, .yama_scope = 3}, "reboot");
    assert_explained((Obstacles){.owner = 7, .yama_scope = 1}, "CAP_SYS_PTRACE");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(symbols_lose_versions_clone_suffixes_and_parameters),
        cmocka_unit_test(each_obstacle_to_tracing_has_its_mend),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
