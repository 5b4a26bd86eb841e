/* Slurm wants a hierarchy in which a switch holds either hosts or switches, and slows down with
 * each switch, so those that hold the same are listed once. */
#include "report/slurm_topology.h"

#include <string.h>

#include "fabric/labels.h"
#include "report/map.h"
#include "report/quality.h"

#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-"
enum { LONGEST_NAME = 48, MOST_DIGITS = 9 };

typedef struct {
    const Snapshot *snap;
    GString *text;
    GHashTable *names; /* owns each that is taken */
    GHashTable *name_by_list;
    GHashTable *orphans;    /* the names that no line holds yet */
    GPtrArray **hosts;      /* by switch, of names */
    const char **listed_as; /* by switch; NULL if no host is under it */
} Lister;

static int compare_names(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

static size_t stem_length(const char *name)
{
    size_t length = strlen(name), stem = length;
    while (stem && g_ascii_isdigit(name[stem - 1]))
        stem--;
    return length - stem > MOST_DIGITS ? length : stem;
}

static bool comes_next(const char *name, const char *next)
{
    size_t stem = stem_length(name);
    return name[stem] && strlen(name) == strlen(next) && stem == stem_length(next) &&
           strncmp(name, next, stem) == 0 &&
           g_ascii_strtoull(name + stem, NULL, 10) + 1 == g_ascii_strtoull(next + stem, NULL, 10);
}

/* Such as "gpu1,node[01-18]". Sorts the names. */
static char *host_list(GPtrArray *names)
{
    GString *list = g_string_new(NULL);
    g_ptr_array_sort(names, compare_names);
    char **name = (char **)names->pdata;
    for (size_t first = 0, last; first < names->len; first = last + 1) {
        for (last = first; last + 1 < names->len; last++)
            if (strcmp(name[last], name[last + 1]) != 0 && !comes_next(name[last], name[last + 1]))
                break;
        int stem = (int)stem_length(name[first]);
        g_string_append(list, first ? "," : "");
        if (strcmp(name[first], name[last]) == 0)
            g_string_append(list, name[first]);
        else
            g_string_append_printf(list, "%.*s[%s-%s]", stem, name[first], name[first] + stem,
                                   name[last] + stem);
    }
    return g_string_free(list, FALSE);
}

static const char *new_name(Lister *lister, const char *wish)
{
    g_autofree char *plain = g_strcanon(g_strdup(wish), NAME_CHARACTERS, '_');
    char *name = g_strdup(plain);
    for (unsigned count = 2; g_hash_table_contains(lister->names, name); count++) {
        g_free(name);
        name = g_strdup_printf("%s_%u", plain, count);
    }
    g_hash_table_add(lister->names, name);
    return name;
}

/* Returns the name of the line that holds these, or NULL if there are none. */
static const char *list(Lister *lister, const char *wish, const char *key, GPtrArray *members)
{
    if (!members->len)
        return NULL;
    g_autofree char *all = host_list(members);
    char *line = g_strconcat(key, "=", all, NULL);
    const char *name = g_hash_table_lookup(lister->name_by_list, line);
    if (!name) {
        name = new_name(lister, wish);
        g_string_append_printf(lister->text, "SwitchName=%s %s\n", name, line);
        g_hash_table_add(lister->orphans, (char *)name);
    }
    g_hash_table_insert(lister->name_by_list, line, (char *)name);
    for (size_t i = 0; strcmp(key, "Switches") == 0 && i < members->len; i++)
        g_hash_table_remove(lister->orphans, members->pdata[i]);
    return name;
}

/* NULL for an adapter that still has its maker's description, or one that no host could have. */
static char *host_name(const char *description)
{
    static const char *const makers[] = {"Mellanox Technologies", "QLogic Infiniband",
                                         "Aggregation Node"};
    size_t length = strspn(description, NAME_CHARACTERS);
    if (!g_ascii_isalnum(*description) || (description[length] && description[length] != ' ') ||
        g_str_has_prefix(description, "localhost"))
        return NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(makers); i++)
        if (strcasestr(description, makers[i]))
            return NULL;
    return g_strndup(description, strcspn(description, ". "));
}

static int compare_adapters(const void *a, const void *b, void *data)
{
    const Snapshot *snap = data;
    return strverscmp(port_node(snap, *(const Port *const *)a)->description,
                      port_node(snap, *(const Port *const *)b)->description);
}

/* A host with several adapters goes under the switch of its first. */
static void find_hosts(Lister *lister)
{
    const Snapshot *snap = lister->snap;
    g_autoptr(GPtrArray) ports = g_ptr_array_new();
    for (const Port *port = snap->ports; port < snap->ports + snap->n_ports; port++)
        if (port_is_host(snap, port) && port_carries(port) &&
            port_node(snap, port)->type == NODE_ADAPTER)
            g_ptr_array_add(ports, (Port *)port);
    g_ptr_array_sort_with_data(ports, compare_adapters, (Snapshot *)snap);

    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    unsigned n_nameless = 0;
    for (size_t i = 0; i < ports->len; i++) {
        g_autofree char *name = host_name(port_node(snap, ports->pdata[i])->description);
        n_nameless += !name;
        if (!name || g_hash_table_contains(seen, name))
            continue;
        g_hash_table_add(seen, name);
        g_ptr_array_add(lister->hosts[port_peer(snap, ports->pdata[i])->node],
                        g_steal_pointer(&name));
    }
    if (n_nameless)
        g_string_append_printf(
            lister->text, "# Left out: %u ports whose description names no host.\n", n_nameless);
}

static void list_tree_switch(Lister *lister, const Map *map, NodeId s, const char *label)
{
    const Snapshot *snap = lister->snap;
    g_autoptr(GPtrArray) below = g_ptr_array_new();
    for_each_port (port, snap, &snap->nodes[s]) {
        NodeId far = port_is_trunk(snap, port) ? port_peer(snap, port)->node : s;
        if (map->switches[far].row > map->switches[s].row && lister->listed_as[far])
            g_ptr_array_add(below, (char *)lister->listed_as[far]);
    }
    g_autofree char *own = g_strconcat(label, below->len ? "-hosts" : "", NULL);
    lister->listed_as[s] = list(lister, own, "Nodes", lister->hosts[s]);
    if (!below->len)
        return;
    if (lister->listed_as[s])
        g_ptr_array_add(below, (char *)lister->listed_as[s]);
    lister->listed_as[s] = list(lister, label, "Switches", below);
}

static void list_switches(Lister *lister, const Map *map)
{
    g_auto(GStrv) labels = labels_for_switches(lister->snap, LONGEST_NAME);
    for (unsigned row = map->n_rows; row-- > 0;) {
        for (size_t i = 0; i < lister->snap->n_switches; i++) {
            NodeId s = map->order[i];
            if (map->switches[s].row == row && map->kind == MAP_ROWS)
                list_tree_switch(lister, map, s, labels[s]);
            else if (map->switches[s].row == row)
                lister->listed_as[s] = list(lister, labels[s], "Nodes", lister->hosts[s]);
        }
    }
}

/* Where there are no levels, the map's stacks are the switches that are near each other. */
static void list_stacks(Lister *lister, const Map *map)
{
    for (size_t stack = 0, i = 0; stack < map->stacks->len; stack++) {
        g_autoptr(GPtrArray) members = g_ptr_array_new();
        for (; i < lister->snap->n_switches && map->switches[map->order[i]].stack == stack; i++)
            if (lister->listed_as[map->order[i]])
                g_ptr_array_add(members, (char *)lister->listed_as[map->order[i]]);
        g_autofree char *name = g_strdup_printf("group%zu", stack + 1);
        if (members->len > 1)
            list(lister, name, "Switches", members);
    }
}

/* A job can span only hosts that have a switch in common. */
static void list_root(Lister *lister)
{
    g_autoptr(GPtrArray) tops = g_ptr_array_new();
    g_autofree void **orphans = g_hash_table_get_keys_as_array(lister->orphans, NULL);
    for (void **name = orphans; *name; name++)
        g_ptr_array_add(tops, *name);
    if (tops->len > 1)
        list(lister, "fabric", "Switches", tops);
}

void slurm_topology_write(Output *out, const void *source)
{
    const Plan *plan = source;
    size_t n = plan->snap->n_switches;
    g_autoptr(Map) map = map_new(plan);
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) by_list = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) orphans = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) hosts = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autofree const char **listed_as = g_new0(const char *, n + 1);
    for (size_t s = 0; s < n; s++)
        g_ptr_array_add(hosts, g_ptr_array_new_with_free_func(g_free));

    Lister lister = {plan->snap, out->text, names, by_list, orphans, (GPtrArray **)hosts->pdata,
                     listed_as};
    g_string_append(out->text, "# For TopologyPlugin=topology/tree, by tacet " TACET_VERSION ".\n");
    find_hosts(&lister);
    list_switches(&lister, map);
    if (map->kind != MAP_ROWS)
        list_stacks(&lister, map);
    list_root(&lister);
}
