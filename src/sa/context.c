#include "sa/context.h"

#include "sa/aliases.h"

void context_set_plan(SaContext *context, Plan *plan)
{
    g_clear_pointer(&context->index, plan_index_unref);
    context->index = plan ? plan_index_new(plan) : NULL;
    context->plan = plan;
}

void context_copy(SaContext *copy, const SaContext *context)
{
    *copy = *context;
    plan_index_ref(copy->index);
}

const Port *context_port_with_gid(const SaContext *context, const uint8_t *gid)
{
    uint64_t prefix = get64(gid, GID_PREFIX);
    if (prefix != context->settings.subnet_prefix && prefix != LINK_LOCAL_PREFIX)
        return NULL;
    Guid guid = get64(gid, GID_GUID);
    const Port *port = plan_index_find_port(context->index, guid);
    if (!port)
        port = snapshot_find_port(context->plan->snap,
                                  aliases_owner(context->registry->aliases, guid));
    return port && plan_lid(context->plan, port) != LID_NONE ? port : NULL;
}

uint16_t context_held_pkey(const SaContext *context, const Port *port, uint16_t pkey)
{
    const Plan *plan = context->plan;
    return grants_key(plan->grants, (PortId)(port - plan->snap->ports), pkey);
}

bool context_may_talk(const SaContext *context, const Port *a, const Port *b)
{
    const Port *ports = context->plan->snap->ports;
    return grants_shared_key(context->plan->grants, (PortId)(a - ports), (PortId)(b - ports));
}
