#include "sa/registry.h"

#include <arpa/inet.h>
#include <string.h>

#include "sa/aliases.h"
#include "sa/groups.h"
#include "sa/policy_groups.h"
#include "sa/services.h"
#include "sa/subscriptions.h"

static void make_parts(Registry *registry)
{
    registry->groups = groups_new(registry);
    registry->services = services_new(registry);
    registry->aliases = aliases_new(registry);
    registry->subscriptions = subscriptions_new(registry);
}

static void free_parts(Registry *registry)
{
    groups_free(registry->groups);
    services_free(registry->services);
    aliases_free(registry->aliases);
    subscriptions_free(registry->subscriptions);
}

Registry *registry_new(Clock *clock, Log *log, Callback *changed, void *data)
{
    Registry *registry = g_new(Registry, 1);
    *registry = (Registry){clock, log, .changed = changed, .data = data};
    make_parts(registry);
    return registry;
}

void registry_free(Registry *registry)
{
    free_parts(registry);
    g_free(registry);
}

void registry_publish(Registry *registry, const SaContext *context)
{
    bool was_silent = !registry->context;
    registry->context = context && context->plan ? context : NULL;
    groups_unplant(registry->groups);
    if (!registry->context)
        return;
    aliases_publish(registry->aliases);
    policy_groups_apply(registry);
    groups_plant(registry->groups);
    if (registry->settings.drops_absent) {
        services_drop_absent(registry->services);
        subscriptions_drop_absent(registry->subscriptions);
    }
    if (was_silent) /* what was restored is ours now */
        registry_note_change(registry);
}

bool registry_has_writes(const Registry *registry)
{
    const MulticastTrees *trees = groups_trees(registry->groups);
    return trees && (multicast_trees_have_changed(trees) || aliases_have_news(registry->aliases));
}

void registry_clear(Registry *registry)
{
    free_parts(registry);
    make_parts(registry);
    registry_publish(registry, registry->context);
    registry_note_change(registry);
}

const Port *registry_find_port(const Registry *registry, Guid guid)
{
    uint8_t gid[GID_SIZE] = {0};
    gid_put(gid, LINK_LOCAL_PREFIX, guid);
    return context_port_with_gid(registry->context, gid);
}

int registry_compare_bytes(const void *a, const void *b, void *size)
{
    return memcmp(a, b, GPOINTER_TO_SIZE(size));
}

int registry_compare_guids(const void *a, const void *b, void *unused G_GNUC_UNUSED)
{
    return (*(const Guid *)a > *(const Guid *)b) - (*(const Guid *)a < *(const Guid *)b);
}

GPtrArray *tree_values(GTree *tree)
{
    GPtrArray *values = g_ptr_array_sized_new((guint)g_tree_nnodes(tree));
    for_each_in_tree (void, value, tree)
        g_ptr_array_add(values, value);
    return values;
}

GidText gid_text(const uint8_t *gid)
{
    GidText result;
    inet_ntop(AF_INET6, gid, result.text, sizeof result.text);
    return result;
}
