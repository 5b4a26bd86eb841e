#include "sa/registry_records.h"

#include "sa/registry.h"

unsigned query_refuse(const Query *query, unsigned status, const char *what, const uint8_t *gid,
                      const char *reason)
{
    g_autofree char *name = snapshot_name_port(query->plan->snap, query->requester);
    log_line(query->context->registry->log, LEVEL_INFO, "Refused %s to %s %s: %s", name, what,
             gid_text(gid).text, reason);
    return status;
}
