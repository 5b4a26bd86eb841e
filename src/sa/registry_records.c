#include "sa/registry_records.h"

#include <string.h>

#include "sa/registry.h"

unsigned query_scan_tree(Query *query, GTree *tree, size_t key_size,
                         void (*visit)(Query *query, const void *value))
{
    g_assert(key_size <= sizeof query->last_key);
    GTreeNode *node =
        query->n_scanned ? g_tree_upper_bound(tree, query->last_key) : g_tree_node_first(tree);
    for (; node && !query->has_overflowed; node = g_tree_node_next(node), query->n_scanned++) {
        if (query->work_left-- <= 0)
            return SA_UNFINISHED;
        memcpy(query->last_key, g_tree_node_key(node), key_size);
        visit(query, g_tree_node_value(node));
    }
    return STATUS_OK;
}

unsigned query_refuse(const Query *query, unsigned status, const char *what, const uint8_t *gid,
                      const char *reason)
{
    g_autofree char *name = snapshot_name_port(query->plan->snap, query->requester);
    log_line(query->context->registry->log, LEVEL_INFO, "Refused %s to %s %s: %s", name, what,
             gid_text(gid).text, reason);
    return status;
}
