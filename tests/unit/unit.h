/* What every unit test includes. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>
#include <glib/gstdio.h>
#include <string.h>

#define TEST(name) static void name(void **state G_GNUC_UNUSED)

#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        if (!strstr(text, part))                                                                   \
            fail_msg("\"%s\" lacks \"%s\"", text, part);                                           \
    } while (0)

#define assert_error(error, part) assert_contains((error) ? (error)->message : "no error", part)

/* A file that is removed with the variable that holds its path. */
typedef char ScratchFile;

static inline ScratchFile *scratch_file(const char *text)
{
    char *path = NULL;
    g_close(g_file_open_tmp("tacet-XXXXXX", &path, NULL), NULL);
    g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL);
    return path;
}

static inline void scratch_file_free(ScratchFile *path)
{
    g_unlink(path);
    g_free(path);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ScratchFile, scratch_file_free)
