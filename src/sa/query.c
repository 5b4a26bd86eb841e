#include "sa/query.h"

#include <string.h>

uint8_t *query_add_record(Query *query)
{
    size_t at = SA_DATA_AT + query->n_records++ * query->record_size;
    g_byte_array_set_size(query->reply, (guint)(at + query->record_size));
    return memset(query->reply->data + at, 0, query->record_size);
}

const Port *query_port_with_gid(const Query *query, const uint8_t *gid)
{
    uint64_t prefix = get64(gid, GID_PREFIX);
    if (prefix != query->settings->subnet_prefix && prefix != LINK_LOCAL_PREFIX)
        return NULL;
    const Port *port = snapshot_find_port(query->plan->snap, get64(gid, GID_GUID));
    return port && plan_lid(query->plan, port) != LID_NONE ? port : NULL;
}

static uint32_t worth(Graded graded, unsigned code)
{
    return graded.is_rate ? rate_code_mbps(code) : code;
}

bool query_accepts(const Query *query, Graded graded, unsigned code)
{
    if (!query_has(query, graded.component) || !query_has(query, graded.component - 1))
        return true;
    uint32_t offered = worth(graded, code);
    uint32_t asked = worth(graded, get8(query->record, SELECTED_AT(graded.at)));
    switch (get8(query->record, SELECTOR_AT(graded.at))) {
    case SELECT_GREATER:
        return offered > asked;
    case SELECT_LESS:
        return offered < asked;
    case SELECT_EXACTLY:
        return offered == asked;
    default:
        return true;
    }
}

int query_best_accepted(const Query *query, Graded graded, unsigned lowest, unsigned best)
{
    if (query_accepts(query, graded, best))
        return (int)best;
    int found = -1;
    unsigned highest = graded.is_rate ? query->settings->highest_rate_code : best;
    for (unsigned code = lowest; code <= highest; code++)
        if (worth(graded, code) < worth(graded, best) && query_accepts(query, graded, code) &&
            (found < 0 || worth(graded, code) > worth(graded, (unsigned)found)))
            found = (int)code;
    return found;
}

void record_put_exactly(uint8_t *record, Graded graded, unsigned code)
{
    put(record, SELECTOR_AT(graded.at), SELECT_EXACTLY);
    put(record, SELECTED_AT(graded.at), code);
}
