/* What partitions.conf says. Never changes once parsed. */
#pragma once

#include <glib.h>

#include "wire/smp.h"

enum {
    MAX_PARTITION_MEMBERS = 2000000, /* as written, over all statements */
    MAX_POLICY_GROUPS = 16383,
    MAX_WILDCARDS = 1024, /* ALL and its like */
};

typedef enum { MEMBER_LIMITED = 1, MEMBER_FULL = 2, MEMBER_BOTH = 3 } Membership;

/* Kinds of end port, as a mask: bit n for NodeType n. */
enum {
    PORTS_SELF = 1,
    PORTS_ADAPTERS = 1 << NODE_ADAPTER,
    PORTS_SWITCHES = 1 << NODE_SWITCH,
    PORTS_ROUTERS = 1 << NODE_ROUTER,
    PORTS_ALL = PORTS_ADAPTERS | PORTS_SWITCHES | PORTS_ROUTERS,
};

typedef struct {
    char *name;    /* printable */
    uint16_t pkey; /* without the membership bit */
    uint8_t sl;
} Partition;

/* One mention of a port, or of kinds of port, in a partition. */
typedef struct {
    Guid guid;      /* GUID_NONE if it is of kinds */
    uint32_t order; /* in the file; a later mention overrides */
    uint16_t pkey;
    uint8_t kinds;
    uint8_t membership : 2;
    bool at_index_0 : 1;
} Mention;

/* A multicast group that exists for as long as the policy does. */
typedef struct {
    uint8_t mgid[16]; /* with its scope, and an IP group's P_Key, filled in */
    uint32_t qkey, flow_label;
    uint16_t pkey; /* with the full-member bit */
    uint8_t mtu, rate, sl, traffic_class, scope;
} PolicyGroup;

typedef struct {
    GArray *list;      /* of Partition, the default one first */
    GArray *by_guid;   /* of Mention, by GUID and then in order */
    GArray *wildcards; /* of Mention, in order */
    GArray *groups;    /* of PolicyGroup, in order, no MGID twice */
    bool is_blank;     /* the text has no statement, so all are full members of the default */
    uint16_t place[PKEY_BASE + 1]; /* by P_Key: 1 + its index in list, or 0 */
} Partitions;

/* path is for messages. warnings may be NULL. NULL means *error is set. */
Partitions *partitions_parse(const char *text, const char *path, GPtrArray *warnings,
                             GError **error);
void partitions_free(Partitions *partitions);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Partitions, partitions_free)

/* The membership bit does not matter. NULL if there is none. */
static inline Partition *partitions_find(const Partitions *partitions, unsigned pkey)
{
    unsigned place = partitions->place[pkey & PKEY_BASE];
    return place ? &g_array_index(partitions->list, Partition, place - 1) : NULL;
}

/* Whether it keeps no two ports apart, on any fabric. */
bool partitions_are_open(const Partitions *partitions);
