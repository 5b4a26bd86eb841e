#include "unit/unit.h"

#include <sys/wait.h>
#include <unistd.h>

#include "proc/hierarchy.h"
#include "proc/procfs.h"
#include "proc/tree.h"

TEST(a_name_with_brackets_and_blanks_does_not_shift_the_fields)
{
    ProcStat stat;
    assert_true(proc_stat_parse("7 (a) R 1 (b) S 5 6 7 0 -1 0 100 0 2 0 11 12 13 14 20 0 3 0 "
                                "999 4096 8 0 0 0 0 0 0 0 0 65536 0\n",
                                &stat));
    assert_string_equal(stat.name, "a) R 1 (b");
    assert_int_equal(stat.state, 'S');
    assert_int_equal(stat.parent, 5);
    assert_int_equal(stat.faults, 102);
    assert_int_equal(stat.reaped_ticks, 27);
    assert_int_equal(stat.n_threads, 3);
    assert_int_equal(stat.start_ticks, 999);
    assert_int_equal(stat.rss_pages, 8);
    assert_true(stat.ignores_children);
    assert_false(proc_stat_parse("7 (a) S 5 6", &stat));
    assert_false(proc_stat_parse("", &stat));
}

TEST(a_key_matches_only_at_the_start_of_a_line)
{
    const char *text = "SwapPss:  5 kB\nPss:\t7 kB\n";
    assert_int_equal(procfs_number(text, "Pss:"), 7);
    assert_int_equal(procfs_number(text, "SwapPss:"), 5);
    assert_null(procfs_field(text, "Rss:"));
}

TEST(the_environment_is_searched_by_whole_names)
{
    g_autofree char *path = proc_getenv(getpid(), "PATH");
    assert_string_equal(path, g_getenv("PATH"));
    assert_null(proc_getenv(getpid(), "PAT"));
}

TEST(the_tree_holds_grandchildren_after_their_parents)
{
    int ready[2], hold[2];
    assert_int_equal(pipe(ready) | pipe(hold), 0);
    char byte = 0;
    pid_t child = fork();
    if (child == 0) {
        close(hold[1]);
        if (fork() == 0)
            _exit(write(ready[1], &byte, 1) != 1 || read(hold[0], &byte, 1) != 0);
        _exit(wait(NULL) < 0);
    }
    assert_int_equal(read(ready[0], &byte, 1), 1);

    g_autoptr(GArray) tree = proc_tree(getpid());
    ProcStat grandchild;
    assert_int_equal(tree->len, 3);
    assert_int_equal(g_array_index(tree, pid_t, 1), child);
    assert_true(proc_stat_read(g_array_index(tree, pid_t, 2), &grandchild));
    assert_int_equal(grandchild.parent, child);

    close(hold[1]);
    waitpid(child, NULL, 0);
    g_autoptr(GArray) gone = proc_tree(child);
    assert_int_equal(gone->len, 0);
}

static void write_in(const char *folder, const char *name, const char *text)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autofree char *parent = g_path_get_dirname(path);
    g_mkdir_with_parents(parent, 0700);
    assert_true(g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
}

TEST(huge_pages_of_every_size_are_counted)
{
    if (getpagesize() != 4096)
        skip();
    g_autoptr(ScratchFile) vmstat = scratch_file("pgfault 9\nthp_fault_alloc 3\n");
    g_autofree char *sizes = g_dir_make_tmp("tacet-XXXXXX", NULL);
    assert_int_equal(procfs_huge_page_bytes_in(vmstat, sizes), 3 << 21);
    write_in(sizes, "hugepages-16kB/stats/anon_fault_alloc", "0\n");
    write_in(sizes, "hugepages-32kB/stats/anon_fault_alloc", "5\n");
    write_in(sizes, "hugepages-2048kB/stats/anon_fault_alloc", "3\n");
    assert_int_equal(procfs_huge_page_bytes_in(vmstat, sizes), (3 << 21) + (5 << 15));
    g_spawn_sync(NULL, (char *[]){"rm", "-r", sizes, NULL}, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL,
                 NULL, NULL, NULL, NULL);
}

static void assert_group(char *group, char *mount, const char *controller, const char *expected)
{
    g_autofree char *path =
        hierarchy_find_group((char *[]){group, NULL}, (char *[]){mount, NULL}, controller);
    assert_string_equal(path ?: "none", expected);
}

TEST(a_mount_shows_only_the_groups_below_its_root)
{
    char *whole = "30 20 0:5 / /sys/my\\040groups rw shared:4 - cgroup2 cgroup2 rw";
    char *part = "31 20 0:6 /job1 /cg rw - cgroup cgroup rw,cpu,cpuacct";
    assert_group("0::/a/..b", whole, NULL, "/sys/my groups/a/..b");
    assert_group("0::/../outside", whole, NULL, "none");
    assert_group("2:cpu,cpuacct:/job1", part, "cpuacct", "/cg");
    assert_group("2:cpu,cpuacct:/job1/step", part, "cpuacct", "/cg/step");
    assert_group("2:cpu,cpuacct:/job12", part, "cpuacct", "none");
    assert_group("2:cpu,cpuacct:/job1", part, "cpuset", "none");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_with_brackets_and_blanks_does_not_shift_the_fields),
        cmocka_unit_test(a_key_matches_only_at_the_start_of_a_line),
        cmocka_unit_test(the_environment_is_searched_by_whole_names),
        cmocka_unit_test(huge_pages_of_every_size_are_counted),
        cmocka_unit_test(a_mount_shows_only_the_groups_below_its_root),
        cmocka_unit_test(the_tree_holds_grandchildren_after_their_parents),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
