#include "unit/unit.h"

#include "base/quantity.h"

static uint64_t size_of(const char *text)
{
    uint64_t bytes = 0;
    assert_true(size_parse(text, &bytes, NULL));
    return bytes;
}

static Micros duration_of(const char *text)
{
    Micros duration = 0;
    assert_true(duration_parse(text, &duration, NULL));
    return duration;
}

TEST(units_are_read_in_any_case_and_spacing)
{
    assert_int_equal(size_of("400M"), MIB(400));
    assert_int_equal(size_of("400 mib"), MIB(400));
    assert_int_equal(size_of(" 1.5GB\r"), MIB(1536));
    assert_int_equal(size_of("17"), 17);
    assert_int_equal(duration_of("90"), SECONDS(90));
    assert_int_equal(duration_of("0.25s"), MILLISECONDS(250));
    assert_int_equal(duration_of("5ms"), MILLISECONDS(5));
    assert_int_equal(duration_of("2H"), SECONDS(7200));
    assert_int_equal(duration_of("1:30:05\r"), SECONDS(5405));
}

TEST(anything_else_is_refused)
{
    const char *const texts[] = {"",    "M",     "-1",    "1e3",   "0x10", "nan",
                                 "1,5", "1k,kb", "1.2.3", "10:00", "1::",  "99999999999999999999"};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        assert_false(size_parse(texts[i], &(uint64_t){0}, NULL));
        assert_false(duration_parse(texts[i], &(Micros){0}, NULL));
    }
}

TEST(quantities_are_written_briefly)
{
    char *texts[] = {size_format(5), size_format(MIB(1536)), duration_format(999999),
                     duration_format(SECONDS(7505)), NULL};
    g_autofree char *all = g_strjoinv(", ", texts);
    assert_string_equal(all, "5 B, 1.5 GiB, 999 ms, 2:05:05");
    for (char **text = texts; *text; text++)
        g_free(*text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(units_are_read_in_any_case_and_spacing),
        cmocka_unit_test(anything_else_is_refused),
        cmocka_unit_test(quantities_are_written_briefly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
