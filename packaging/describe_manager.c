/* Prints the manager's tables for the manual: "page" is docs/settings.md, and "keys" and "commands"
 * are lists for the man pages. */
#include <stdio.h>
#include <string.h>

#include "service/service.h"

static const char introduction[] =
    "# Flags and keys\n\n"
    "Every flag of `tacet-sm` and every key of `opensm.conf` that it knows. Any other key, such as "
    "most of\nNVIDIA's, is accepted and named in one summary of what has no effect. This page is "
    "written from the\noption table by `build/helpers/describe-manager page`.\n\n"
    "| State | Meaning |\n|---|---|\n"
    "| works | A reload applies it. |\n"
    "| restart | It works, and a change needs a restart. |\n"
    "| not needed | What it is for is done anyway. It is accepted in silence. |\n"
    "| no effect | It is accepted. A value other than the default is named in the summary. |\n"
    "| **no effect** | The same, but it would have protected the fabric, so it gets a warning of "
    "its own. |\n";

static const char *state_of(const Option *option)
{
    static const char *const states[] = {[SUPPORT_FULL] = "works",
                                         [SUPPORT_NEEDLESS] = "not needed",
                                         [SUPPORT_NONE] = "no effect",
                                         [SUPPORT_NONE_UNSAFE] = "**no effect**"};
    bool waits = option->support == SUPPORT_FULL && option->effect == EFFECT_AT_RESTART;
    return waits ? "restart" : states[option->support];
}

static void print_code_cell(const char *text)
{
    printf(text ? "| `%s` " : "| ", text);
}

static void print_row(const Option *option)
{
    char letter[] = {'-', option->letter, ' ', 0};
    g_autofree char *flag = g_strconcat(option->letter ? letter : "", "--", option->flag, NULL);
    print_code_cell(option->key);
    print_code_cell(option->flag ? flag : NULL);
    print_code_cell(option->preset);
    printf("| %s | %s |\n", state_of(option), option->help);
}

static void print_page(void)
{
    fputs(introduction, stdout);
    for_each_option (option, &sm_options) {
        if (option->heading)
            printf("\n## %s\n\n| Key | Flag | Default | State | Meaning |\n|---|---|---|---|---|\n",
                   option->heading);
        print_row(option);
    }
}

static void print_keys(void)
{
    for_each_setting (option, &sm_options)
        if (option->support == SUPPORT_FULL)
            printf("  %s %s  %s%s\n", option->key, option->preset ?: "(null)", option->help,
                   option->effect == EFFECT_AT_RESTART ? " Needs a restart." : "");
}

static void print_commands(void)
{
    for (const Command *const *section = service_commands; *section; section++)
        for (const Command *command = *section; command->name; command++)
            printf("  %s %s  %s\n", command->name, command->usage, command->help);
}

int main(int argc, char **argv)
{
    const char *what = argc == 2 ? argv[1] : "";
    if (strcmp(what, "page") == 0)
        print_page();
    else if (strcmp(what, "keys") == 0)
        print_keys();
    else if (strcmp(what, "commands") == 0)
        print_commands();
    else
        return fputs("Usage: describe-manager page|keys|commands\n", stderr) >= 0;
    return 0;
}
