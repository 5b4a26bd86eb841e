#include "unit/unit.h"

#include <sys/mman.h>
#include <unistd.h>

#include "cpuview/numbering.h"

static Numbering grant;

static int set_up(void **state G_GNUC_UNUSED)
{
    return !numbering_parse(&grant, "1,10-11");
}

static unsigned long to_kernel(unsigned long bits, bool real)
{
    CpuMask mask;
    numbering_to_kernel(&grant, (const cpu_set_t *)&bits, sizeof bits, real, &mask);
    memcpy(&bits, &mask, sizeof bits);
    return bits;
}

TEST(a_list_must_be_ascending_and_in_range)
{
    const char *const lists[] = {"", "1,", "2,1", "3-1", "1-", "-1", "8192", "1 ", "1,1"};
    static Numbering numbering;
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        assert_false(numbering_parse(&numbering, lists[i]));
    assert_true(numbering_parse(&numbering, "0-8191"));
    assert_int_equal(numbering.count, 8192);
}

TEST(masks_go_both_ways)
{
    cpu_set_t mask;
    CPU_ZERO(&mask);
    CPU_SET(1, &mask);
    CPU_SET(2, &mask);
    CPU_SET(11, &mask);
    numbering_to_job(&grant, &mask, sizeof mask);
    assert_true(CPU_COUNT(&mask) == 2 && CPU_ISSET(0, &mask) && CPU_ISSET(2, &mask));
    assert_int_equal(to_kernel(0x5, false), 0x802);
    assert_int_equal(to_kernel(0x403, true), 0x402);
}

TEST(a_request_outside_the_grant_lands_inside_and_an_empty_one_stays_empty)
{
    assert_int_equal(to_kernel(1 << 4, false), 1 << 10);
    assert_int_equal(to_kernel(1 << 0, true), 1 << 1);
    assert_int_equal(to_kernel(0, false), 0);
}

static void assert_filtered(CpuFile file, bool renumber, const char *text, const char *expected)
{
    static char result[1 << 16];
    int from = memfd_create("from", 0), to = memfd_create("to", 0);
    assert_int_equal(pwrite(from, text, strlen(text), 0), strlen(text));
    assert_true(numbering_filter(&grant, file, renumber, from, to));
    result[pread(to, result, sizeof result - 1, 0)] = 0;
    assert_string_equal(result, expected);
    close(from);
    close(to);
}

TEST(cpuinfo_keeps_the_granted_entries_and_any_trailer)
{
    const char *text = "processor\t: 0\ncpu\t: a\n\nprocessor\t: 10\ncpu\t: b\n\n"
                       "processor\t: 100\ncpu\t: c\n\nplatform\t: PowerNV";
    assert_filtered(CPU_FILE_CPUINFO, true, text,
                    "processor\t: 1\ncpu\t: b\n\nplatform\t: PowerNV");
    assert_filtered(CPU_FILE_CPUINFO, false, text,
                    "processor\t: 10\ncpu\t: b\n\nplatform\t: PowerNV");
}

TEST(a_line_of_any_length_passes_whole)
{
    for (size_t length = 4060; length < 4110; length++) {
        g_autofree char *counts = g_strnfill(length, '7');
        g_autofree char *text = g_strdup_printf("cpu  9\nintr %scpu0\ncpu0 1\ncpu11 2\n", counts);
        g_autofree char *expected = g_strdup_printf("cpu  9\nintr %scpu0\ncpu2 2\n", counts);
        assert_filtered(CPU_FILE_STAT, true, text, expected);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_list_must_be_ascending_and_in_range),
        cmocka_unit_test(masks_go_both_ways),
        cmocka_unit_test(a_request_outside_the_grant_lands_inside_and_an_empty_one_stays_empty),
        cmocka_unit_test(cpuinfo_keeps_the_granted_entries_and_any_trailer),
        cmocka_unit_test(a_line_of_any_length_passes_whole),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
