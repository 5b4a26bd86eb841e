#include "sa/aliases.h"

#include <string.h>

#include "sa/groups.h"

typedef struct {
    Guid guid;
    AliasTable *table;
    unsigned index;
} Alias;

struct Aliases {
    Registry *registry;
    GTree *tables, *by_guid;
    uint32_t serial;
    bool has_news;
};

static void table_free(void *data)
{
    g_free(((AliasTable *)data)->guids);
    g_free(data);
}

Aliases *aliases_new(Registry *registry)
{
    Aliases *aliases = g_new(Aliases, 1);
    *aliases = (Aliases){registry, g_tree_new_full(registry_compare_guids, NULL, NULL, table_free),
                         g_tree_new_full(registry_compare_guids, NULL, NULL, g_free), 0, false};
    return aliases;
}

void aliases_free(Aliases *aliases)
{
    g_tree_unref(aliases->tables);
    g_tree_unref(aliases->by_guid);
    g_free(aliases);
}

Guid aliases_owner(const Aliases *aliases, Guid guid)
{
    const Alias *alias = g_tree_lookup(aliases->by_guid, &guid);
    return alias ? alias->table->port : GUID_NONE;
}

GTree *aliases_all(const Aliases *aliases)
{
    return aliases->tables;
}

Guid aliases_get(const Aliases *aliases, Guid port, unsigned index)
{
    const AliasTable *table = g_tree_lookup(aliases->tables, &port);
    if (index == 0)
        return port;
    return table && index < table->n_blocks * GUIDS_A_BLOCK ? table->guids[index] : GUID_NONE;
}

void aliases_describe(const Aliases *aliases, Guid port, unsigned block, uint8_t *guids)
{
    for (unsigned i = 0; i < GUIDS_A_BLOCK; i++)
        put(guids, GUID_AT(i), aliases_get(aliases, port, block * GUIDS_A_BLOCK + i));
}

static void store(Aliases *aliases, AliasTable *table, unsigned index, Guid guid)
{
    Guid old = table->guids[index];
    if (old != GUID_NONE) {
        groups_drop_member(aliases->registry->groups, old);
        g_tree_remove(aliases->by_guid, &old);
    }
    if (guid != GUID_NONE) {
        Alias *alias = g_memdup2(&(Alias){guid, table, index}, sizeof *alias);
        g_tree_insert(aliases->by_guid, &alias->guid, alias);
    }
    table->guids[index] = guid;
    table->unwritten |= UINT32_C(1) << index / GUIDS_A_BLOCK;
    aliases->has_news = true;
    registry_note_change(aliases->registry);
}

static AliasTable *table_with_room(Aliases *aliases, Guid port, unsigned index)
{
    AliasTable *table = g_tree_lookup(aliases->tables, &port);
    if (!table && g_tree_nnodes(aliases->tables) >= MOST_ALIAS_TABLES)
        return NULL;
    if (!table) {
        table = g_memdup2(&(AliasTable){.port = port}, sizeof *table);
        g_tree_insert(aliases->tables, &table->port, table);
    }
    for (; table->n_blocks * GUIDS_A_BLOCK <= index; table->n_blocks++) {
        table->guids = g_realloc_n(table->guids, table->n_blocks + 1, SMP_DATA_SIZE);
        memset(&table->guids[(size_t)table->n_blocks * GUIDS_A_BLOCK], 0, SMP_DATA_SIZE);
    }
    return table;
}

bool aliases_set(Aliases *aliases, Guid port, unsigned index, Guid alias)
{
    const SaContext *context = aliases->registry->context;
    if (alias == aliases_get(aliases, port, index))
        return true;
    const Alias *rival = g_tree_lookup(aliases->by_guid, &alias);
    bool is_taken = context ? snapshot_find_port(context->plan->snap, alias) ||
                                  registry_find_port(aliases->registry, alias)
                            : rival != NULL;
    AliasTable *table = is_taken || index == 0 ? NULL : table_with_room(aliases, port, index);
    if (!table)
        return false;
    if (rival) /* a virtual machine has moved from a host that is down */
        store(aliases, rival->table, rival->index, GUID_NONE);
    store(aliases, table, index, alias);
    return true;
}

Guid aliases_invent(Aliases *aliases)
{
    const Guid openfabrics_oui = UINT64_C(0x001405) << 40;
    const Registry *registry = aliases->registry;
    Guid guid;
    do
        guid =
            openfabrics_oui | (Guid)registry->settings.assigned_guid_byte << 32 | ++aliases->serial;
    while (g_tree_lookup(aliases->by_guid, &guid) ||
           snapshot_find_port(registry->context->plan->snap, guid));
    return guid;
}

void aliases_publish(Aliases *aliases)
{
    const Registry *registry = aliases->registry;
    g_autoptr(GPtrArray) all = tree_values(aliases->by_guid);
    for (size_t i = 0; i < all->len; i++) {
        const Alias *alias = all->pdata[i];
        const Port *port = registry_find_port(registry, alias->table->port);
        if (snapshot_find_port(registry->context->plan->snap, alias->guid)) {
            log_line(registry->log, LEVEL_ERROR,
                     "Port " GUID_FMT " loses its alias " GUID_FMT ", which is a real port's GUID",
                     alias->table->port, alias->guid);
            store(aliases, alias->table, alias->index, GUID_NONE);
        } else if (!port || !port->live) {
            alias->table->unwritten |= UINT32_C(1) << alias->index / GUIDS_A_BLOCK;
        }
    }
}

bool aliases_have_news(const Aliases *aliases)
{
    return aliases->has_news;
}

bool aliases_take_news(Aliases *aliases)
{
    bool had_news = aliases->has_news;
    aliases->has_news = false;
    return had_news;
}
