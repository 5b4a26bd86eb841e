/* The commands that act on a list of jobs: qdel, qhold, qrls and qmod. */
#include <string.h>

#include "gridengine/caller.h"
#include "gridengine/commands.h"

static void add_selectors(GPtrArray *selectors, const char *word)
{
    if (strcmp(word, "all") == 0)
        word = "*";
    list_add_items(selectors, word);
}

/* -t narrows the id before it. */
static bool narrow_last(GPtrArray *selectors, const char *tasks)
{
    if (!selectors->len)
        return false;
    g_autofree char *id = g_ptr_array_steal_index(selectors, selectors->len - 1);
    g_ptr_array_add(selectors, g_strconcat(id, ".", tasks, NULL));
    return true;
}

static int act(const char *command, const char *option, char **words)
{
    g_autoptr(GPtrArray) selectors = list_new();
    const char *users = "";
    bool deletes = strcmp(command, "delete") == 0;
    for (; *words; words++) {
        if (**words != '-')
            add_selectors(selectors, *words);
        else if (deletes && strcmp(*words, "-f") == 0)
            option = "force";
        else if (words[1] && strcmp(*words, "-u") == 0)
            users = *++words;
        else if (words[1] && ((strcmp(*words, "-t") == 0 && narrow_last(selectors, words[1])) ||
                              (!deletes && strcmp(*words, "-h") == 0)))
            words++;
        else
            return refuse_flag(*words);
    }
    if (!selectors->len && !*users)
        return complain(EXIT_FAILURE, "give the jobs' ids or names, or -u USER");
    json_auto_t *reply = daemon_ask(WORDS(command, option, users), list_words(selectors));
    fputs(reply_text(reply), stdout);
    return print_remarks(stdout, "", reply, "refusals") || !reply;
}

int qdel_main(char **words, bool json G_GNUC_UNUSED)
{
    return act("delete", "warn", words);
}

int qhold_main(char **words, bool json G_GNUC_UNUSED)
{
    return act("mark", "hold", words);
}

int qrls_main(char **words, bool json G_GNUC_UNUSED)
{
    return act("mark", "release", words);
}

int qmod_main(char **words, bool json G_GNUC_UNUSED)
{
    if (!*words || !g_strv_contains(WORDS("-c", "-cj"), *words))
        return complain(EXIT_BAD_FLAG, "only -cj, which clears a job's error state, is offered");
    return act("mark", "clear", words + 1);
}
