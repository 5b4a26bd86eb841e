/* Settings as command-line flags. A long one takes one dash or two, and any unique prefix. */
#pragma once

#include "base/option.h"

typedef struct {
    const Option *option;
    const char *value; /* borrowed from argv or from the row */
} Flag;

/* An array of Flag, kept apart from the settings so that it can override the file at each reload.
 * The caller owns it; NULL means *error is set. */
GArray *flags_parse(const OptionTable *table, int argc, char **argv, GError **error);
bool flags_apply(const GArray *flags, void *settings, GError **error);

/* A line for each flag that has an effect. */
GString *flags_format_help(const OptionTable *table);
