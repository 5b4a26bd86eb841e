/* One request to the subnet administrator, and what the kinds of record share. */
#pragma once

#include "plan/plan.h"
#include "wire/sa.h"

typedef struct {
    uint64_t subnet_prefix;
    uint64_t key;
    uint8_t packet_lifetime;
    uint8_t highest_rate_code;
} SaSettings;

enum { SA_MOST_RECORDS = 65536 };

typedef struct {
    const Plan *plan;
    const SaSettings *settings;
    const Port *requester;
    unsigned method;
    bool trusted;
    uint64_t components;
    const uint8_t *record;

    GByteArray *reply;
    size_t record_size, n_records;
} Query;

static inline bool query_has(const Query *query, unsigned component)
{
    return query->components >> component & 1;
}

/* Appends a zeroed record to the reply; valid until the next is added. */
uint8_t *query_add_record(Query *query);

/* The served end port with this GID, under our prefix or the link-local one; else NULL. */
const Port *query_port_with_gid(const Query *query, const uint8_t *gid);

/* An MTU, a rate or a lifetime: a byte with a selector and a code. */
typedef struct {
    unsigned at;        /* in the record */
    unsigned component; /* of the code */
    bool is_rate;
} Graded;

/* Whether code meets the request. A code with no selector is a wildcard. */
bool query_accepts(const Query *query, Graded graded, unsigned code);
/* The best code from `lowest` up to `best` that meets the request; -1 if none does. */
int query_best_accepted(const Query *query, Graded graded, unsigned lowest, unsigned best);
void record_put_exactly(uint8_t *record, Graded graded, unsigned code);
