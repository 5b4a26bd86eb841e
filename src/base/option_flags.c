#include "base/option_flags.h"

#include <getopt.h>

#include "base/error.h"

enum { FIRST_LONG_CODE = 256, HELP_COLUMN = 32 };

static const Option *option_for_code(const OptionTable *table, int code)
{
    if (code >= FIRST_LONG_CODE)
        return &table->rows[code - FIRST_LONG_CODE];
    for_each_option (option, table)
        if (option->letter == code)
            return option;
    return NULL;
}

static void describe_to_getopt(const OptionTable *table, GString *letters, GArray *names)
{
    for (size_t i = 0; i < table->n_rows; i++) {
        const Option *option = &table->rows[i];
        struct option name = {option->flag, option->flag_value ? no_argument : required_argument,
                              NULL, FIRST_LONG_CODE + (int)i};
        if (option->flag)
            g_array_append_val(names, name);
        if (option->letter)
            g_string_append_printf(letters, "%c%s", option->letter, option->flag_value ? "" : ":");
    }
}

GArray *flags_parse(const OptionTable *table, int argc, char **argv, GError **error)
{
    g_autoptr(GString) letters = g_string_new("+:");
    g_autoptr(GArray) names = g_array_new(TRUE, FALSE, sizeof(struct option));
    g_autoptr(GArray) flags = g_array_new(FALSE, FALSE, sizeof(Flag));
    describe_to_getopt(table, letters, names);

    optind = 0;
    for (int at = 1, code; at < argc; at = optind) {
        code = getopt_long_only(argc, argv, letters->str, (struct option *)names->data, NULL);
        const Option *option = code > 0 ? option_for_code(table, code) : NULL;
        if (!option) {
            error_set(error, ERR_INVALID, "%s %s", argv[at],
                      code == ':' ? "needs a value" : "is not a flag, or could be several");
            return NULL;
        }
        Flag flag = {option, option->flag_value ? option->flag_value : optarg};
        g_array_append_val(flags, flag);
    }
    return g_steal_pointer(&flags);
}

bool flags_apply(const GArray *flags, void *settings, GError **error)
{
    for (size_t i = 0; i < flags->len; i++) {
        const Flag *flag = &g_array_index(flags, Flag, i);
        if (!option_set(flag->option, settings, flag->value, error)) {
            g_prefix_error(error, "--%s %s: ", flag->option->flag,
                           flag->option->secret ? "(hidden)" : flag->value);
            return false;
        }
    }
    return true;
}

GString *flags_format_help(const OptionTable *table)
{
    GString *text = g_string_new(NULL);
    for_each_option (option, table) {
        if (!option->flag || option->support != SUPPORT_FULL)
            continue;
        char letter[] = {'-', option->letter, ',', 0};
        g_autofree char *usage =
            g_strdup_printf("%3s --%s %s", option->letter ? letter : "", option->flag,
                            option->value_name ? option->value_name : "");
        g_string_append_printf(text, "  %-*s %s\n", HELP_COLUMN, usage, option->help);
    }
    return text;
}
