#include "control/terminal.h"

#include <editline/readline.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "control/client.h"
#include "control/command.h"

enum { HISTORY_LINES = 500 };

/* libedit passes its completer no context. */
static json_t *known_commands;

/* A connection for each command, so that a console outlives a restart of the daemon. */
static json_t *call(const Terminal *terminal, char **words)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Client) client = client_connect(terminal->socket, &error);
    json_t *reply = client ? client_call(client, words, &error) : NULL;
    if (!client)
        fprintf(stderr, "%s: cannot reach %s at %s; is it running, with the same TACET_RUN_DIR?\n",
                terminal->program, terminal->daemon, error->message);
    else if (!reply)
        fprintf(stderr, "%s: %s\n", terminal->program, error->message);
    return reply;
}

bool terminal_run(const Terminal *terminal, char **words)
{
    bool wants_json = words_take(words, "--json");
    json_auto_t *reply = call(terminal, words);
    int ok;
    const char *text;
    json_t *result;
    if (!reply ||
        json_unpack(reply, "{s:b, s:s, s:o}", "ok", &ok, "text", &text, "result", &result) < 0)
        return false;
    if (!ok)
        fprintf(stderr, "%s: %s", terminal->program, text);
    if (wants_json) {
        json_dumpf(result, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(9));
        putchar('\n');
    } else if (ok) {
        fputs(text, stdout);
    }
    fflush(stdout);
    return ok;
}

/* The commands' names for the first word, and later the literal words of that command's usage. */
static GPtrArray *words_that_may_follow(void)
{
    GPtrArray *words = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *typed = g_strndup(rl_line_buffer, (gsize)rl_point);
    char *blank = strchr(g_strchug(typed), ' ');
    if (blank)
        *blank = 0;
    for (size_t i = 0; i < json_array_size(known_commands); i++) {
        const char *name = "", *usage = "";
        json_unpack(json_array_get(known_commands, i), "{s:s, s:s}", "name", &name, "usage",
                    &usage);
        if (!blank || strcmp(typed, "help") == 0)
            g_ptr_array_add(words, g_strdup(name));
        g_auto(GStrv) parts =
            g_strsplit_set(blank && strcmp(typed, name) == 0 ? usage : "", " []|", -1);
        for (char **part = parts; *part; part++)
            if (g_ascii_islower(**part) || **part == '-')
                g_ptr_array_add(words, g_strdup(*part));
    }
    return words;
}

static char *nth_completion(const char *start, int nth)
{
    g_autoptr(GPtrArray) words = words_that_may_follow();
    for (size_t i = 0; i < words->len; i++)
        if (g_str_has_prefix(words->pdata[i], start) && nth-- == 0)
            return strdup(words->pdata[i]);
    return NULL;
}

static char *next_line(const Terminal *terminal, const char *history_path)
{
    if (!history_path) {
        char *line = NULL;
        size_t size;
        if (getline(&line, &size, stdin) < 0)
            g_clear_pointer(&line, free);
        return line;
    }
    g_autofree char *prompt = g_strconcat(terminal->program, "> ", NULL);
    char *line = readline(prompt);
    if (line && *g_strstrip(line)) {
        add_history(line);
        write_history(history_path);
    }
    return line;
}

static char *start_editing(const Terminal *terminal)
{
    g_autofree char *folder = g_build_filename(g_get_user_cache_dir(), "tacet", NULL);
    char *path = g_strconcat(folder, "/", terminal->daemon, ".history", NULL);
    g_mkdir_with_parents(folder, 0700);
    rl_completion_entry_function = nth_completion;
    using_history();
    stifle_history(HISTORY_LINES);
    read_history(path);
    return path;
}

bool terminal_converse(const Terminal *terminal)
{
    json_auto_t *help = call(terminal, (char *[]){"help", NULL});
    if (!help)
        return false;
    known_commands = json_object_get(json_object_get(help, "result"), "commands");
    g_autofree char *history_path = isatty(STDIN_FILENO) ? start_editing(terminal) : NULL;

    bool all_succeeded = true;
    for (;;) {
        g_autofree char *line = next_line(terminal, history_path);
        if (!line || strcmp(g_strstrip(line), "quit") == 0 || strcmp(line, "exit") == 0)
            return all_succeeded || history_path;
        if (!*line || *line == '#')
            continue;
        g_auto(GStrv) words = NULL;
        if (!g_shell_parse_argv(line, NULL, &words, NULL))
            fprintf(stderr, "%s: a quote is not closed\n", terminal->program);
        all_succeeded &= words && terminal_run(terminal, words);
    }
}
