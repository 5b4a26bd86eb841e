#include "control/command.h"

#include <string.h>

#include "base/text.h"

enum { USAGE_COLUMN = 34, LONGEST_ECHO = 64 };

static const Command built_in[] = {
    {"help", "[COMMAND]", 0, 1, false, "List the commands, or describe one.", NULL},
    {"quit", "", 0, 0, false, "Leave the console.", NULL},
    {0},
};

Reply *reply_new(bool may_change)
{
    Reply *reply = g_new(Reply, 1);
    *reply = (Reply){g_string_new(NULL), json_object(), .may_change = may_change};
    return reply;
}

void reply_line(Reply *reply, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_string_append_vprintf(reply->text, format, args);
    va_end(args);
    g_string_append_c(reply->text, '\n');
}

void reply_set(Reply *reply, const char *key, json_t *value)
{
    json_object_set_new(reply->result, key, value);
}

void reply_append(Reply *reply, const char *key, json_t *value)
{
    json_array_append_new(json_object_get(reply->result, key), value);
}

char *reply_encode(const Reply *reply)
{
    json_auto_t *envelope = json_pack("{s:b, s:s, s:O}", "ok", !reply->failed, "text",
                                      reply->text->str, "result", reply->result);
    return json_dumps(envelope, JSON_COMPACT | JSON_REAL_PRECISION(9));
}

void reply_pack(Reply *reply)
{
    reply->packed = reply_encode(reply);
    json_object_clear(reply->result);
}

void reply_send(Reply *reply)
{
    if (reply->deliver)
        reply->deliver(reply->data, reply);
    g_string_free(reply->text, TRUE);
    json_decref(reply->result);
    free(reply->packed);
    g_free(reply);
}

/* The cause may quote the caller. */
void reply_fail(Reply *reply, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *raw = g_strdup_vprintf(format, args);
    va_end(args);
    g_autofree char *cause = text_printable(raw, -1);
    reply->failed = true;
    g_string_printf(reply->text, "%s\n", cause);
    g_clear_pointer(&reply->packed, free);
    json_object_clear(reply->result);
    reply_set(reply, "error", json_string(cause));
    reply_send(reply);
}

bool reply_require_right_to_change(Reply *reply)
{
    if (reply->may_change)
        return true;
    reply_fail(reply, "permission denied: only root and the daemon's own user may change anything, "
                      "and not over TCP");
    return false;
}

static GPtrArray *list_commands(const CommandTable *table)
{
    GPtrArray *all = g_ptr_array_new();
    for (const Command *const *section = table->sections; *section; section++)
        for (const Command *command = *section; command->name; command++)
            g_ptr_array_add(all, (void *)command);
    for (const Command *command = built_in; command->name; command++)
        g_ptr_array_add(all, (void *)command);
    return all;
}

/* Fails the reply if there is none. */
static const Command *find(const GPtrArray *all, const char *name, Reply *reply)
{
    g_autofree const char **names = g_new0(const char *, all->len + 1);
    for (size_t i = 0; i < all->len; i++) {
        names[i] = ((const Command *)all->pdata[i])->name;
        if (g_ascii_strcasecmp(names[i], name) == 0)
            return all->pdata[i];
    }
    const char *meant = text_nearest(name, names);
    reply_fail(reply, "there is no command \"%.*s\"; try \"%s\"", LONGEST_ECHO, name,
               meant ? meant : "help");
    return NULL;
}

static void help(const GPtrArray *all, const char *name, Reply *reply)
{
    const Command *only = name ? find(all, name, reply) : NULL;
    if (name && !only)
        return;
    reply_set(reply, "commands", json_array());
    for (size_t i = 0; i < all->len; i++) {
        const Command *command = all->pdata[i];
        if (only && command != only)
            continue;
        g_autofree char *usage = g_strconcat(command->name, " ", command->usage, NULL);
        reply_line(reply, "%-*s %s", USAGE_COLUMN, usage, command->help);
        reply_append(reply, "commands",
                     json_pack("{s:s, s:s, s:s}", "name", command->name, "usage", command->usage,
                               "help", command->help));
    }
    reply_send(reply);
}

void command_run(const CommandTable *table, char **words, Reply *reply)
{
    g_autoptr(GPtrArray) all = list_commands(table);
    const Command *command = find(all, words[0] ? words[0] : "help", reply);
    if (!command || (command->changes && !reply_require_right_to_change(reply)))
        return;

    char **arguments = words[0] ? words + 1 : words;
    if (g_strv_length(arguments) < command->min_words ||
        g_strv_length(arguments) > command->max_words) {
        reply_fail(reply, "usage: %s %s", command->name, command->usage);
    } else if (command->run) {
        command->run(table->target, arguments, reply);
    } else if (command == &built_in[0]) {
        help(all, arguments[0], reply);
    } else {
        reply->ends_session = true;
        reply_send(reply);
    }
}

bool words_take(char **words, const char *flag)
{
    char **kept = words;
    char **word = words;
    for (; *word; word++) {
        if (strcmp(*word, flag) == 0)
            g_free(*word);
        else
            *kept++ = *word;
    }
    *kept = NULL;
    return kept != word;
}
