/* Alias GUIDs: further GIDs of a port, for its virtual functions. A port keeps them while it is
 * away, unless another asks for one meanwhile. */
#pragma once

#include "sa/registry.h"

enum { MOST_ALIAS_TABLES = MAX_NODES };

typedef struct {
    Guid port;
    uint32_t unwritten; /* a bit for each block that the port may not hold */
    unsigned n_blocks;
    Guid *guids; /* by index; the first stays GUID_NONE */
} AliasTable;

typedef struct Aliases Aliases;

Aliases *aliases_new(Registry *registry);
void aliases_free(Aliases *aliases);

/* The GUID of the port that has this alias; GUID_NONE if there is none. */
Guid aliases_owner(const Aliases *aliases, Guid guid);
/* Borrowed; of AliasTable, by port GUID. None is freed before aliases is. */
GTree *aliases_all(const Aliases *aliases);
/* GUID_NONE if there is none. Index 0 is the port's own GUID. */
Guid aliases_get(const Aliases *aliases, Guid port, unsigned index);
/* Fills SMP_DATA_SIZE bytes with GUIDInfo. */
void aliases_describe(const Aliases *aliases, Guid port, unsigned block, uint8_t *guids);

/* GUID_NONE clears the entry. Returns false, changing nothing, if the GUID is in use. */
bool aliases_set(Aliases *aliases, Guid port, unsigned index, Guid alias);
/* One that is not in use. */
Guid aliases_invent(Aliases *aliases);

/* Drops aliases that have turned up as real ports, and notes which ports have lost their tables. */
void aliases_publish(Aliases *aliases);
/* Whether a block has become unwritten since the news was last taken. */
bool aliases_have_news(const Aliases *aliases);
bool aliases_take_news(Aliases *aliases);
