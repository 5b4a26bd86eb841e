/* How many of something each port has caused to exist, so that none can take them all. */
#pragma once

#include <glib.h>

#include "wire/mad.h"

typedef struct {
    Guid port;
    unsigned count;
} TallyRow;

typedef GHashTable Tally;

static inline Tally *tally_new(void)
{
    return g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
}

static inline unsigned tally_of(Tally *tally, Guid port)
{
    const TallyRow *row = g_hash_table_lookup(tally, &port);
    return row ? row->count : 0;
}

static inline void tally_add(Tally *tally, Guid port)
{
    TallyRow *row = g_hash_table_lookup(tally, &port);
    if (row)
        row->count++;
    else
        g_hash_table_add(tally, g_memdup2(&(TallyRow){port, 1}, sizeof *row));
}

static inline void tally_remove(Tally *tally, Guid port)
{
    TallyRow *row = g_hash_table_lookup(tally, &port);
    if (--row->count == 0)
        g_hash_table_remove(tally, &port);
}
