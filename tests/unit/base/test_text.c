#include "unit/unit.h"

#include "base/text.h"

TEST(escapes_and_line_ends_become_visible_text)
{
    g_autofree char *shown = text_printable("a\x1b[2J\nb\xc2\x9b", -1);
    assert_string_equal(shown, "a\\x1b[2J\\x0ab\\u009b");
}

TEST(bad_utf8_is_replaced_and_good_is_kept)
{
    g_autofree char *shown = text_printable("n\xc3\xb6\xff", -1);
    assert_string_equal(shown, "n\xc3\xb6\xef\xbf\xbd");
}

TEST(unterminated_bytes_are_read_to_their_length_only)
{
    const char bytes[3] = {'a', 'b', 'c'};
    g_autofree char *shown = text_printable(bytes, sizeof bytes);
    assert_string_equal(shown, "abc");
}

TEST(a_typo_finds_its_word_and_a_stranger_finds_none)
{
    const char *const words[] = {"sm_priority", "sweep_interval", "lmc", NULL};
    assert_string_equal(text_nearest("sm_priorty", words), "sm_priority");
    assert_null(text_nearest("virt_enabled", words));
    assert_null(text_nearest("qos", words));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(escapes_and_line_ends_become_visible_text),
        cmocka_unit_test(bad_utf8_is_replaced_and_good_is_kept),
        cmocka_unit_test(unterminated_bytes_are_read_to_their_length_only),
        cmocka_unit_test(a_typo_finds_its_word_and_a_stranger_finds_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
