#include "sa/context.h"

#include "wire/sa.h"

const Port *context_port_with_gid(const SaContext *context, const uint8_t *gid)
{
    uint64_t prefix = get64(gid, GID_PREFIX);
    if (prefix != context->settings.subnet_prefix && prefix != LINK_LOCAL_PREFIX)
        return NULL;
    const Port *port = snapshot_find_port(context->plan->snap, get64(gid, GID_GUID));
    return port && plan_lid(context->plan, port) != LID_NONE ? port : NULL;
}

uint16_t context_held_pkey(const SaContext *context, const Port *port, uint16_t pkey)
{
    return plan_lid(context->plan, port) && (pkey & PKEY_BASE) == PKEY_BASE ? PKEY_DEFAULT : 0;
}

bool context_may_talk(const SaContext *context, const Port *a, const Port *b)
{
    return context_held_pkey(context, a, PKEY_DEFAULT) &&
           context_held_pkey(context, b, PKEY_DEFAULT);
}
