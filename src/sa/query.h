/* One request to the subnet administrator, and what the kinds of record share. */
#pragma once

#include "sa/context.h"
#include "wire/sa.h"

/* A record's fields in order, reserved ones included: bit n of a request's mask selects the nth. */
typedef struct {
    uint16_t n_bits;
    enum { MATCH_EQUAL, MATCH_ALWAYS, MATCH_TEXT, MATCH_PKEY, MATCH_CODE, MATCH_RATE } match;
} Component;
/* clang-format off */
#define EXACT(n_bits) {n_bits, MATCH_EQUAL}
#define IGNORED(n_bits) {n_bits, MATCH_ALWAYS}
#define TEXT(n_bits) {n_bits, MATCH_TEXT}
#define PKEY_BY_BASE {16, MATCH_PKEY}
/* Two components each: a selector, and then an MTU or a lifetime, or a rate. */
#define SELECTED_CODE IGNORED(2), {6, MATCH_CODE}
#define SELECTED_RATE IGNORED(2), {6, MATCH_RATE}
/* clang-format on */

#define COMPONENT(number) (UINT64_C(1) << (number))
#define ALL_COMPONENTS UINT64_MAX

typedef struct Query Query;

/* A served attribute. served.c lists them. */
typedef struct {
    unsigned attribute;
    unsigned methods;   /* of SERVES */
    size_t record_size; /* padded to 8 bytes */
    const Component *components;
    size_t n_components;
    /* Adds records and returns the status. The caller settles what none, several or too many mean
     * for the method, and drops the records of a failure. */
    unsigned (*answer)(Query *query);
} RecordKind;
#define SERVES(method) (1U << (method))
#define SERVES_READS (SERVES(METHOD_GET) | SERVES(METHOD_GET_TABLE))
#define SERVES_WRITES (SERVES(METHOD_SET) | SERVES(METHOD_DELETE))
#define COMPONENTS(table) .components = (table), .n_components = G_N_ELEMENTS(table)

enum { SA_MOST_REPLY_BYTES = 32 << 20 };
/* Not a status: the answer is to be called again. Only query_scan gives it. */
enum { SA_UNFINISHED = 0x10000 };

struct Query {
    const SaContext *context;
    const Plan *plan;
    const SaSettings *settings;
    const RecordKind *kind;

    MadAddress peer;
    const Port *requester;
    bool trusted; /* it showed the SA key */
    unsigned method;
    uint32_t modifier;
    uint64_t components;
    const uint8_t *record; /* the request's: MAD_SIZE - SA_DATA_AT bytes */

    GByteArray *reply;
    size_t n_records, most_bytes;
    bool has_overflowed;
    size_t n_scanned;
    uint8_t last_key[64]; /* where a scan of one of the registry's trees has got to */
    long work_left;       /* in this slice of a scan: items to visit and records to try */
};

static inline bool query_has(const Query *query, unsigned component)
{
    return query->components >> component & 1;
}

/* Whether the requester may learn of this end port. A limited member still knows of itself. */
static inline bool query_sees(const Query *query, const Port *port)
{
    return port == query->requester || context_may_talk(query->context, query->requester, port);
}

/* Whether record agrees with the request on those of the components `among` that it selects. */
bool query_matches(const Query *query, const uint8_t *record, uint64_t among);
/* Copies to record those of the components `among` that the request selects. */
void query_copy(const Query *query, uint8_t *record, uint64_t among);

/* Appends a zeroed record to the reply; valid until the next is added. */
uint8_t *query_add_record(Query *query);
/* Appends a copy of record and returns it, if it matches on every component; else NULL. Keys must
 * be hidden first, or an untrusted requester could test guesses. */
uint8_t *query_offer(Query *query, const uint8_t *record);

/* Visits items from 0 up to n_items, a slice at each turn of the loop. Return its result from
 * answer, which is called again until the scan ends, with the same plan. */
unsigned query_scan(Query *query, size_t n_items,
                    void (*visit)(Query *query, size_t item, const void *data), const void *data);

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

static inline void record_put_exactly(uint8_t *record, Graded graded, unsigned code)
{
    put(record, SELECTOR_AT(graded.at), SELECT_EXACTLY);
    put(record, SELECTED_AT(graded.at), code);
}
