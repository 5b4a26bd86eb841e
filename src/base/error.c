#include "base/error.h"

#include <errno.h>

GQuark tacet_error_quark(void)
{
    return g_quark_from_static_string("tacet-error");
}

bool error_set(GError **error, ErrorCode code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_propagate_error(error, g_error_new_valist(TACET_ERROR, (int)code, format, args));
    va_end(args);
    return false;
}

static ErrorCode code_for_errno(int number)
{
    if (number == ENOENT)
        return ERR_NOT_FOUND;
    return number == EACCES || number == EPERM ? ERR_DENIED : ERR_SYSTEM;
}

bool error_set_errno(GError **error, int number, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *what = g_strdup_vprintf(format, args);
    va_end(args);
    return error_set(error, code_for_errno(number), "%s: %s", what, g_strerror(number));
}

bool error_is(const GError *error, ErrorCode code)
{
    return g_error_matches(error, TACET_ERROR, (int)code);
}
