/* All that hosts have registered with the subnet administrator. It outlives plans, and drops what a
 * new one does not allow. Only the event loop's thread calls it, or any of its parts. */
#pragma once

#include "base/log.h"
#include "sa/context.h"
#include "wire/registry.h"

typedef struct {
    uint64_t subnet_prefix; /* for dumps */
    bool shares_solicited_node_mlids;
    bool validates_joins, validates_ipoib_groups;
    bool drops_absent; /* a port's subscriptions and services end when it goes away */
    uint8_t assigned_guid_byte;
} RegistrySettings;

typedef struct Registry {
    Clock *clock;
    Log *log;
    RegistrySettings settings; /* may be changed at any time */
    const SaContext *context;  /* NULL while no plan is published */

    struct Groups *groups;
    struct Services *services;
    struct Aliases *aliases;
    struct Subscriptions *subscriptions;

    uint64_t version; /* rises with each change */
    Callback *changed;
    void *data;
} Registry;

/* changed(data) is called at each change, perhaps in the middle of it, so it only starts timers. */
Registry *registry_new(Clock *clock, Log *log, Callback *changed, void *data);
void registry_free(Registry *registry);

/* Borrows context until the next call. Its plan may be NULL. */
void registry_publish(Registry *registry, const SaContext *context);
/* Whether multicast tables or alias GUIDs are waiting to be written. */
bool registry_has_writes(const Registry *registry);

/* Forgets everything, and reports nothing to subscribers. */
void registry_clear(Registry *registry);

/* For the parts. */

static inline void registry_note_change(Registry *registry)
{
    registry->version++;
    registry->changed(registry->data);
}

/* The served end port that has this GUID or alias; else NULL. A plan must be published. */
const Port *registry_find_port(const Registry *registry, Guid guid);

/* An adapter's port whose link has just come up. Its host remembers nothing, or must act so. One
 * that was last seen Armed may have gone Active, and registered, since. */
static inline bool port_is_fresh(const Port *port)
{
    return port->number != 0 && port->state == PORT_INIT;
}

/* For trees whose keys hosts choose, and could make collide in a hash table. The first compares as
 * many bytes as `size` holds. */
int registry_compare_bytes(const void *a, const void *b, void *size);
int registry_compare_guids(const void *a, const void *b, void *unused);

/* The body may not change the tree. */
#define for_each_in_tree(Type, value, tree)                                                        \
    for (GTreeNode *value##_at = g_tree_node_first(tree); value##_at;                              \
         value##_at = g_tree_node_next(value##_at))                                                \
        for (__typeof__(Type) *(value) = g_tree_node_value(value##_at); (value); (value) = NULL)

/* The values as they are now, for a loop that changes the tree. The caller frees the array. */
GPtrArray *tree_values(GTree *tree);

/* In IPv6's form. */
typedef struct {
    char text[46];
} GidText;
GidText gid_text(const uint8_t *gid);
