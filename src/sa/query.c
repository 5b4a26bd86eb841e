#include "sa/query.h"

#include <string.h>

/* A component of any width, a piece at a time. */
static Field piece(unsigned first_bit, unsigned end_bit)
{
    return BITS(0, first_bit, MIN(end_bit - first_bit, 32));
}

static bool bits_equal(const uint8_t *a, const uint8_t *b, unsigned first_bit, unsigned end_bit)
{
    for (unsigned bit = first_bit; bit < end_bit; bit += 32)
        if (get32(a, piece(bit, end_bit)) != get32(b, piece(bit, end_bit)))
            return false;
    return true;
}

static bool component_matches(const Query *query, const uint8_t *record, unsigned number,
                              unsigned first_bit)
{
    Component component = query->kind->components[number];
    switch (component.match) {
    case MATCH_EQUAL:
    case MATCH_PKEY:
        return bits_equal(query->record, record, first_bit + (component.match == MATCH_PKEY),
                          first_bit + component.n_bits);
    case MATCH_TEXT:
        return strncmp((const char *)query->record + first_bit / 8,
                       (const char *)record + first_bit / 8, component.n_bits / 8) == 0;
    case MATCH_CODE:
    case MATCH_RATE:
        return query_accepts(query, (Graded){first_bit / 8, number, component.match == MATCH_RATE},
                             get8(record, SELECTED_AT(first_bit / 8)));
    default:
        return true;
    }
}

bool query_matches(const Query *query, const uint8_t *record, uint64_t among)
{
    const RecordKind *kind = query->kind;
    uint64_t left = query->components & among;
    for (unsigned i = 0, bit = 0; left && i < kind->n_components; i++, left >>= 1) {
        if (left & 1 && !component_matches(query, record, i, bit))
            return false;
        bit += kind->components[i].n_bits;
    }
    return true;
}

void query_copy(const Query *query, uint8_t *record, uint64_t among)
{
    const RecordKind *kind = query->kind;
    uint64_t left = query->components & among;
    for (unsigned i = 0, bit = 0; left && i < kind->n_components; i++, left >>= 1) {
        unsigned end = bit + kind->components[i].n_bits;
        for (; left & 1 && bit < end; bit += 32)
            put(record, piece(bit, end), get32(query->record, piece(bit, end)));
        bit = end;
    }
}

/* Past the limit, each record overwrites the last, and the request is refused. */
uint8_t *query_add_record(Query *query)
{
    size_t size = query->kind->record_size;
    if ((query->n_records + 1) * size > query->most_bytes)
        query->has_overflowed = true;
    else
        query->n_records++;
    size_t length = SA_DATA_AT + query->n_records * size;
    if (length > query->reply->len)
        g_byte_array_set_size(query->reply, (guint)length);
    return memset(query->reply->data + length - size, 0, size);
}

uint8_t *query_offer(Query *query, const uint8_t *record)
{
    query->work_left--;
    if (!query_matches(query, record, ALL_COMPONENTS))
        return NULL;
    return memcpy(query_add_record(query), record, query->kind->record_size);
}

static bool is_decided(const Query *query)
{
    return query->has_overflowed || (query->method == METHOD_GET && query->n_records > 1);
}

unsigned query_scan(Query *query, size_t n_items,
                    void (*visit)(Query *query, size_t item, const void *data), const void *data)
{
    while (query->n_scanned < n_items && !is_decided(query)) {
        if (query->work_left-- <= 0)
            return SA_UNFINISHED;
        visit(query, query->n_scanned++, data);
    }
    return STATUS_OK;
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
