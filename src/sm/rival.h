/* Another subnet manager, and the SMInfo by which managers speak to each other. */
#pragma once

#include "sm/subnet.h"

typedef struct Election Election;

/* Not a state on the wire: its port shows a manager, which does not answer. */
#define SM_SILENT ((SmState)(SM_MASTER + 1))

typedef struct {
    Guid guid;
    uint32_t serial; /* names it in a Request */
    uint8_t priority;
    SmState state;
    uint32_t activity;
    Micros silent_since;
    bool shares_our_key;
    bool is_held; /* it is on equipment that waits, and so has no say */
    bool is_tacet;
    uint32_t edition;         /* the latest that it holds; see mirror.h */
    unsigned n_disagreements; /* how often in a row it has shown other settings than ours */
    Lid lid;
    Path path;
} Rival;

/* What tacet says in the bytes that SMInfo leaves free. It also fills in its Gets, so that a
 * manager learns of another by being asked. */
enum {
    SM_INFO_MARK = BYTES(24, 4),
    SM_INFO_EDITION = BYTES(28, 4),
    SM_INFO_TOOK_NEWS = BYTES(32, 1), /* its discovery cleared some switch's change bit */
    SM_INFO_SETTINGS = BYTES(36, 4),  /* a digest of those that hosts would feel a change of */
};
enum { TACET_MARK = 0x74616301 }; /* "tac", and the version of what is said */

/* Fills SMP_DATA_SIZE bytes. */
void sm_info_describe_us(const Election *election, uint8_t *info);
/* Puts the standard fields but the key, for us or a rival; false if no manager answers there. */
bool sm_info_last_seen(const Election *election, Guid port, uint8_t *info);
/* Makes a Get, with the M_Key, for the manager's port at the end of the path. */
void rival_address(const Election *election, Guid to, const Path *path, unsigned attribute,
                   uint8_t *mad);
/* A whole request for a RequestKind's prepare: a Set with this modifier, or for 0 a Get. */
void sm_info_address(const Election *election, Guid to, const Path *path, uint32_t modifier,
                     uint8_t *mad);

/* Returns whether its state or priority is news. */
bool rival_take_info(Rival *rival, const Election *election, const uint8_t *info);
void rival_fall_silent(Rival *rival, Micros since);
/* The higher priority wins, then the lower GUID. */
bool rival_outranks(const Rival *rival, unsigned priority, Guid guid);
bool rival_outranks_us(const Rival *rival, const Election *election);

/* A second way to it, which shares as few links and switches with its path as the inventory
 * allows; the path itself if there is no other. */
Path rival_find_detour(const Rival *rival, const Inventory *inventory);
/* Asks a master that is not tacet to look at us again. */
void rival_prod(const Rival *rival, const Election *election);
