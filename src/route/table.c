#include "route/table.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>

Table *table_new(uint32_t length)
{
    Table *table = aligned_alloc(_Alignof(Table), sizeof *table + length);
    if (!table)
        g_error("no memory is left for a forwarding table");
    atomic_init(&table->n_holders, 1);
    table->length = length;
    return table;
}

Table *table_new_dropping(uint32_t length)
{
    Table *table = table_new(length);
    memset(table->entries, LFT_DROP, length);
    return table;
}

Table *table_copy(const Table *table)
{
    Table *copy = table_new(table->length);
    memcpy(copy->entries, table->entries, table->length);
    return copy;
}

Table *table_ref(Table *table)
{
    table->n_holders++;
    return table;
}

void table_unref(Table *table)
{
    if (--table->n_holders == 0)
        free(table);
}

void table_release(void *table)
{
    if (table)
        table_unref(table);
}

void table_set(Table **table, size_t lid, uint8_t port)
{
    if ((*table)->n_holders > 1) {
        Table *shared = *table;
        *table = table_copy(shared);
        table_unref(shared);
    }
    (*table)->entries[lid] = port;
}

Table *table_new_from(const OldTable *old, uint32_t length)
{
    Table *table = table_new_dropping(length);
    if (old->length)
        memcpy(table->entries, old->entries, MIN(old->length, length));
    return table;
}
