#include "supervise/spec.h"

#include "base/error.h"
#include "base/text.h"

const char *const memory_method_names[] = {"auto", "pss", "rss", NULL};
const char *const on_hang_names[] = {"ignore", "report", "kill", NULL};

bool spec_parse_choice(const char *text, const char *const *names, unsigned *choice, GError **error)
{
    int index = text_index(text, names);
    if (index >= 0) {
        *choice = (unsigned)index;
        return true;
    }
    g_autofree char *list = g_strjoinv(", ", (char **)names);
    return error_set(error, ERR_INVALID, "\"%s\" is none of %s", text, list);
}
