#include "unit/unit.h"

#include <fcntl.h>

#include "base/file.h"

/* Through /dev/fd, where a failing test cannot damage the machine as it could with /dev/stdout. */
TEST(a_stream_that_leads_to_a_file_is_added_to_and_never_replaced)
{
    g_autoptr(ScratchFile) path = scratch_file("first ");
    g_chmod(path, 0644);
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    g_autofree char *stream = g_strdup_printf("/dev/fd/%d", fd);
    g_autoptr(GError) error = NULL;
    assert_false(file_replace(stream, "lost", 4, 0600, &error));
    assert_error(error, "not a regular file");

    assert_true(file_write_output(stream, "second", 6, 0600, NULL));
    g_autofree char *text = file_read_text(path, 100, NULL);
    assert_string_equal(text, "first second");
    GStatBuf status;
    assert_true(g_stat(path, &status) == 0 && (status.st_mode & 0777) == 0600);
    close(fd);
}

TEST(output_goes_through_a_link)
{
    g_autoptr(ScratchFile) path = scratch_file("old");
    g_autoptr(ScratchFile) link = g_strconcat(path, ".link", NULL);
    assert_int_equal(symlink(path, link), 0);
    assert_true(file_write_output(link, "new", 3, 0600, NULL));
    g_autofree char *text = file_read_text(path, 100, NULL);
    assert_string_equal(text, "new");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stream_that_leads_to_a_file_is_added_to_and_never_replaced),
        cmocka_unit_test(output_goes_through_a_link),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
