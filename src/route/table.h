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
