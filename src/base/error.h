/* The one error convention: a function that fails returns false or NULL and sets a GError. The
 * finder says what is wrong, callers add where, and only the top prints or logs it. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define TACET_ERROR (tacet_error_quark())
GQuark tacet_error_quark(void);

typedef enum {
    ERR_INVALID,   /* the input is wrong */
    ERR_LIMIT,     /* the input is past a stated limit */
    ERR_CONFLICT,  /* something else holds what was asked for */
    ERR_NOT_FOUND, /* also ENOENT */
    ERR_DENIED,    /* also EACCES and EPERM */
    ERR_SYSTEM,    /* any other errno */
} ErrorCode;

/* Both return false, so that a failing function can end with "return error_set(...)". */
bool error_set(GError **error, ErrorCode code, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* Appends ": " and the system's text for the errno value. */
bool error_set_errno(GError **error, int number, const char *format, ...) G_GNUC_PRINTF(3, 4);

bool error_is(const GError *error, ErrorCode code);
