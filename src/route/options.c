#include "route/options.h"

#include <glib/gstdio.h>

#include "base/error.h"
#include "base/text.h"

#define STATIC ", without adaptive routing, which needs vendor commands"

typedef enum { NEEDS_NOTHING, NEEDS_TORUS, NEEDS_TABLES } Need;

static const struct {
    const char *name;
    Engine engine;
    Need need;
    const char *caveat;
} engines[] = {
    {"auto", .engine = ENGINE_AUTO},
    {"tree", .engine = ENGINE_TREE},
    {"graph", .engine = ENGINE_GRAPH},
    {"grid", .engine = ENGINE_GRID},
    {"file", ENGINE_FILE, .need = NEEDS_TABLES},
    {"minhop", .engine = ENGINE_AUTO},
    {"chain", .engine = ENGINE_AUTO},
    {"no_fallback", .engine = ENGINE_AUTO},
    {"updn", .engine = ENGINE_TREE},
    {"dnup", .engine = ENGINE_TREE},
    {"ftree", .engine = ENGINE_TREE},
    {"pqft", .engine = ENGINE_TREE},
    {"sssp", .engine = ENGINE_GRAPH},
    {"dfsssp", .engine = ENGINE_GRAPH},
    {"lash", .engine = ENGINE_GRAPH},
    {"nue", .engine = ENGINE_GRAPH},
    {"dor", .engine = ENGINE_GRID},
    {"kdor-hc", .engine = ENGINE_GRID},
    {"torus-2QoS", ENGINE_GRID, .need = NEEDS_TORUS},
    {"ar_minhop", ENGINE_AUTO, .caveat = STATIC},
    {"ar_updn", ENGINE_TREE, .caveat = STATIC},
    {"ar_ftree", ENGINE_TREE, .caveat = STATIC},
    {"ar_dor", ENGINE_GRID, .caveat = STATIC},
    {"ar_torus", ENGINE_GRID, NEEDS_TORUS, STATIC},
    {"dfp", ENGINE_GRAPH, .caveat = STATIC},
    {"dfp2", ENGINE_GRAPH, .caveat = STATIC},
};

const char *engine_name(Engine engine)
{
    return engines[engine].name;
}

static int find_engine(const char *name, GError **error)
{
    const char *names[G_N_ELEMENTS(engines) + 1] = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(engines); i++)
        names[i] = engines[i].name;
    int found = text_index(name, names);
    if (found < 0) {
        const char *meant = text_nearest(name, names);
        error_set(error, ERR_INVALID, "there is no such routing engine; try %s",
                  meant ? meant : "auto");
    }
    return found;
}

bool engine_names_check(const char *names, GError **error)
{
    g_auto(GStrv) words = g_strsplit_set(names, ", ", -1);
    for (char **word = words; *word; word++)
        if (**word && find_engine(*word, error) < 0)
            return false;
    return true;
}

static bool has_torus_file(const RouteSettings *settings)
{
    return settings->torus_config && (!settings->torus_config_may_be_absent ||
                                      g_file_test(settings->torus_config, G_FILE_TEST_EXISTS));
}

/* The first name whose file is given. */
static int choose_engine(const RouteSettings *settings, GPtrArray *warnings)
{
    g_auto(GStrv) words =
        g_strsplit_set(settings->routing_engine ? settings->routing_engine : "", ", ", -1);
    for (char **word = words; *word; word++) {
        if (!**word || g_ascii_strcasecmp(*word, "no_fallback") == 0)
            continue;
        int row = find_engine(*word, NULL);
        if (engines[row].need == NEEDS_NOTHING ||
            (engines[row].need == NEEDS_TORUS ? has_torus_file(settings) : !!settings->lfts_file))
            return row;
        g_ptr_array_add(
            warnings, g_strdup_printf(
                          "The %s engine is passed over, since %s names no file", engines[row].name,
                          engines[row].need == NEEDS_TORUS ? "torus_config" : "lfts_file"));
    }
    return ENGINE_AUTO;
}

static bool read_list(GuidList **list, const char *path, unsigned n_numbers, GChecksum *sum,
                      GError **error)
{
    g_checksum_update(sum, (const guchar *)"|", 1);
    if (path && !(*list = guid_list_read(path, n_numbers, error)))
        return false;
    for_each_listed (line, *list) {
        g_checksum_update(sum, (const guchar *)&line->guid, sizeof line->guid);
        if (line->n_numbers)
            g_checksum_update(sum, (*list)->numbers->data + line->first_number, line->n_numbers);
    }
    return true;
}

static bool read_lists(RouteOptions *options, const RouteSettings *settings, GChecksum *sum,
                       GError **error)
{
    /* NVIDIA's packages name a list of roots whether or not there is one. */
    const char *roots = settings->root_guid_file;
    if (roots && !g_file_test(roots, G_FILE_TEST_EXISTS))
        g_ptr_array_add(options->warnings,
                        g_strdup_printf("There is no %s, so the roots are found from the cables",
                                        g_steal_pointer(&roots)));
    return read_list(&options->roots, roots, 0, sum, error) &&
           read_list(&options->compute, settings->cn_guid_file, 0, sum, error) &&
           read_list(&options->io, settings->io_guid_file, 0, sum, error) &&
           read_list(&options->order, settings->guid_routing_order_file, 0, sum, error) &&
           read_list(&options->hop_weights, settings->hop_weights_file, 2, sum, error) &&
           read_list(&options->port_order, settings->port_search_ordering_file, 1, sum, error);
}

/* A dump can run to gigabytes, so its size and time stand for its text. */
static bool read_tables(RouteOptions *options, const char *path, GChecksum *sum, GError **error)
{
    GStatBuf status = {0};
    g_stat(path, &status);
    int64_t marks[] = {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
    g_checksum_update(sum, (const guchar *)marks, sizeof marks);
    return (options->tables = lft_dump_read(path, error)) != NULL;
}

RouteOptions *route_options_load(const RouteSettings *settings, GError **error)
{
    if (settings->routing_engine && !engine_names_check(settings->routing_engine, error))
        return NULL;
    g_autoptr(RouteOptions) options = g_atomic_rc_box_new0(RouteOptions);
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    options->warnings = g_ptr_array_new_with_free_func(g_free);
    int row = choose_engine(settings, options->warnings);
    if (!read_lists(options, settings, sum, error))
        return NULL;
    options->engine = engines[row].engine;
    if (row > ENGINE_FILE)
        options->reason =
            g_strconcat("it stands in for ", engines[row].name, engines[row].caveat, NULL);
    if (row == ENGINE_FILE && settings->lfts_file &&
        !read_tables(options, settings->lfts_file, sum, error))
        return NULL;
    bool takes_torus = row == ENGINE_AUTO || row == ENGINE_GRID || engines[row].need == NEEDS_TORUS;
    if (takes_torus && has_torus_file(settings)) {
        if (!(options->torus = torus_file_read(settings->torus_config, error)))
            return NULL;
        options->engine = ENGINE_GRID;
        g_checksum_update(sum, (const guchar *)options->torus, sizeof *options->torus);
    }
    options->fingerprint = g_strdup_printf("%d %s", options->engine, g_checksum_get_string(sum));
    return g_steal_pointer(&options);
}

RouteOptions *route_options_ref(RouteOptions *options)
{
    return g_atomic_rc_box_acquire(options);
}

static void options_clear(void *data)
{
    RouteOptions *options = data;
    GuidList *lists[] = {options->roots, options->compute,     options->io,
                         options->order, options->hop_weights, options->port_order};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        g_clear_pointer(&lists[i], guid_list_free);
    g_clear_pointer(&options->tables, lft_dump_free);
    g_ptr_array_unref(options->warnings);
    g_free(options->torus);
    g_free(options->reason);
    g_free(options->fingerprint);
}

void route_options_unref(RouteOptions *options)
{
    g_atomic_rc_box_release_full(options, options_clear);
}

bool route_options_equal(const RouteOptions *a, const RouteOptions *b)
{
    g_autoptr(RouteOptions) none = a && b ? NULL : route_options_load(&(RouteSettings){0}, NULL);
    g_assert(none || (a && b));
    return g_str_equal((a ? a : none)->fingerprint, (b ? b : none)->fingerprint);
}
