#include "unit/unit.h"

#include "base/file.h"
#include "base/log.h"

static unsigned count_lines(const char *path, const char *part)
{
    g_autofree char *text = file_read_text(path, 1 << 20, NULL);
    unsigned count = 0;
    Lines lines = {.rest = text};
    for (const char *line; (line = lines_next(&lines));)
        count += strstr(line, part) != NULL;
    return count;
}

TEST(a_flood_of_one_kind_is_cut_short_counted_and_crowds_out_no_other)
{
    g_autoptr(ScratchFile) path = scratch_file("");
    g_autoptr(Clock) clock = clock_new_virtual();
    g_autoptr(Log) log = log_open(clock, &(LogSettings){.path = path, .levels = LEVEL_ERROR}, NULL);
    for (int i = 0; i <= 1000; i++) {
        clock_step(clock, i >= 999 ? SECONDS(i - 998) : 0);
        log_line(log, LEVEL_ERROR, "flood %d", i);
    }
    log_line(log, LEVEL_MILESTONE, "SUBNET UP");
    log_line(log, LEVEL_INFO, "not asked for");
    assert_int_equal(count_lines(path, "flood"), 41);
    assert_int_equal(count_lines(path, "flood 1000 (960 more such lines left out)"), 1);
    assert_int_equal(count_lines(path, "0x80 -> SUBNET UP"), 1);
    assert_int_equal(count_lines(path, "not asked for"), 0);
}

TEST(what_is_left_out_is_counted_even_if_no_more_comes)
{
    g_autoptr(ScratchFile) path = scratch_file("");
    g_autoptr(Clock) clock = clock_new_virtual();
    g_autoptr(Log) log = log_open(clock, &(LogSettings){.path = path}, NULL);
    for (int i = 0; i < 64; i++)
        log_line(log, LEVEL_MILESTONE, "cable %d", i);
    assert_true(clock_step(clock, SECONDS(3)));
    assert_int_equal(count_lines(path, "24 lines were left out, like: cable 39"), 1);
}

TEST(a_full_log_is_set_aside)
{
    g_autoptr(ScratchFile) path = scratch_file("an old line\n");
    g_autoptr(ScratchFile) aside = g_strconcat(path, ".1", NULL);
    g_autoptr(Clock) clock = clock_new_virtual();
    g_autoptr(Log) log = log_open(clock, &(LogSettings){.path = path, .max_bytes = 5}, NULL);
    log_line(log, LEVEL_MILESTONE, "a new line");
    assert_int_equal(count_lines(aside, "old"), 1);
    assert_int_equal(count_lines(path, "line"), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_flood_of_one_kind_is_cut_short_counted_and_crowds_out_no_other),
        cmocka_unit_test(what_is_left_out_is_counted_even_if_no_more_comes),
        cmocka_unit_test(a_full_log_is_set_aside),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
