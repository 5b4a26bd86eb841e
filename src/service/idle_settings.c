#include "service/idle_settings.h"

#include "base/text.h"
#include "sm/config.h"

/* A file of other text must not cost a search for the nearest key on every line. */
enum { MOST_NAMED = 12, MOST_SEARCHED = 2000 };

/* Whether it is one of NVIDIA's keys that look like a typo of one of ours. */
static bool is_lookalike(const char *key)
{
    return g_regex_match_simple("^(cc|vs|n2n|hm|ar|rtr)_|^(sm_sl_mask|sm_db_dump|.*_ext2)$", key, 0,
                                0);
}

void idle_settings_init(IdleSettings *idle, GPtrArray *warnings)
{
    *idle = (IdleSettings){
        .warnings = warnings, .own_keys = g_ptr_array_new(), .names = g_string_new(NULL)};
    for_each_option (option, &sm_options)
        if (option->key && option->support != SUPPORT_NONE)
            g_ptr_array_add(idle->own_keys, (char *)option->key);
    g_ptr_array_add(idle->own_keys, NULL);
}

void idle_settings_clear(IdleSettings *idle)
{
    g_ptr_array_unref(idle->own_keys);
    g_string_free(idle->names, TRUE);
}

static void add_name(IdleSettings *idle, const char *dashes, const char *name)
{
    if (idle->n_named++ < MOST_NAMED)
        g_string_append_printf(idle->names, "%s%s%s", idle->names->len ? ", " : "", dashes, name);
}

static void note_unknown(IdleSettings *idle, const char *key, unsigned line)
{
    const char *meant = idle->n_keys < MOST_SEARCHED
                            ? text_nearest(key, (const char *const *)idle->own_keys->pdata)
                            : NULL;
    if (!meant || is_lookalike(key)) {
        add_name(idle, "", key);
    } else if (idle->n_typos++ < MOST_NAMED) {
        idle->last_typo = g_strdup_printf("%s:%u: there is no setting %s; did you mean %s?",
                                          idle->path, line, key, meant);
        g_ptr_array_add(idle->warnings, (char *)idle->last_typo);
    }
}

void idle_settings_note_key(void *data, const Option *option, const char *key, const char *value,
                            unsigned line)
{
    IdleSettings *idle = data;
    if (option && option_is_preset(option, value))
        return;
    idle->n_keys++;
    if (!option)
        note_unknown(idle, key, line);
    else if (option->support == SUPPORT_NONE)
        add_name(idle, "", key);
    else if (option->support == SUPPORT_NONE_UNSAFE && idle->warnings->len < MOST_SEARCHED)
        g_ptr_array_add(idle->warnings,
                        g_strdup_printf("%s:%u: SECURITY: %s has no effect here. %s", idle->path,
                                        line, key, option->help));
}

void idle_settings_sum_up(IdleSettings *idle, const GArray *flags)
{
    for (size_t i = 0; i < flags->len; i++) {
        const Option *option = g_array_index(flags, Flag, i).option;
        if (option->support == SUPPORT_NONE)
            add_name(idle, "--", option->flag);
        else if (option->support == SUPPORT_NONE_UNSAFE)
            g_ptr_array_add(idle->warnings, g_strdup_printf("SECURITY: --%s has no effect here. %s",
                                                            option->flag, option->help));
    }
    if (idle->n_named > MOST_NAMED)
        g_string_append_printf(idle->names, " and %u more", idle->n_named - MOST_NAMED);
    if (idle->n_named)
        g_ptr_array_add(idle->warnings,
                        g_strconcat("These have no effect here: ", idle->names->str, NULL));
}
