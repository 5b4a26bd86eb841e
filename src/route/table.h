/* One switch's forwarding table. Routings share the tables that they have in common, so a table
 * never changes once a second holder has it. Any thread may take or drop a reference. */
#pragma once

#include <stdatomic.h>

#include "wire/smp.h"

typedef struct {
    atomic_uint n_holders;
    uint32_t length;                            /* whole blocks */
    _Alignas(LFT_BLOCK_SIZE) uint8_t entries[]; /* a block is a cache line */
} Table;

/* With undefined entries. */
Table *table_new(uint32_t length);
Table *table_new_dropping(uint32_t length);
Table *table_copy(const Table *table);
Table *table_ref(Table *table);
void table_unref(Table *table);
/* The same, for a container that may hold NULL. */
void table_release(void *table);
/* Changes one entry, in a copy if the table has another holder. */
void table_set(Table **table, size_t lid, uint8_t port);

/* A switch's table as it once was; entries beyond length count as LFT_DROP. */
typedef struct {
    const uint8_t *entries;
    uint32_t length; /* whole blocks */
} OldTable;

Table *table_new_from(const OldTable *old, uint32_t length);

static inline OldTable table_as_old(const Table *table)
{
    return (OldTable){table->entries, table->length};
}

static inline uint8_t old_entry(const OldTable *table, size_t lid)
{
    return lid < table->length ? table->entries[lid] : LFT_DROP;
}
