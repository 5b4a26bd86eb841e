/* Keeps each tacet standby's copy of what only the master knows. That is one text, in numbered
 * editions. A standby says in each poll which it holds, and is sent the difference, compressed and
 * in pieces, as Sets of SMInfo: those need no route, no RMPP and no other network. */
#pragma once

#include "sm/rival.h"

#include "base/throttle.h"

enum { MIRROR_MOST_BYTES = 64 << 20 };

/* Changes whenever the text does, and is never 0. */
typedef uint64_t MirrorVersion(void *data);
/* Up to MIRROR_MOST_BYTES. The caller owns the result. */
typedef GBytes *MirrorPack(void *data);
typedef void MirrorUnpack(void *data, GBytes *text);

typedef struct {
    uint32_t number; /* 0 for none */
    GBytes *text;
    uint64_t version; /* if it is of our making; else 0 */
} Edition;

/* A compressed difference on its way. */
typedef struct {
    uint32_t edition;
    GByteArray *bytes;
    size_t n_done; /* pieces asked for, or come */
} Parcel;

typedef struct {
    Election *election;
    MirrorVersion *version;
    MirrorPack *pack;
    MirrorUnpack *unpack;
    void *data;
    Edition editions[3]; /* the latest first */

    Parcel outgoing;
    Guid addressee;
    Batch pieces;
    Lane lane;
    Timer starter;
    Throttle pace;
    GArray *waiters;
    Guid heir; /* see mirror_flush */
    bool has_tried_heir;
    Callback *flushed;
    void *flushed_data;

    Parcel incoming;
    bool *has_piece;
} Mirror;

void mirror_init(Mirror *mirror, Election *election);
void mirror_clear(Mirror *mirror);
/* The number of the latest that we have made or been sent. */
uint32_t mirror_edition(const Mirror *mirror);

/* Whether the rival holds the text as it is now. */
bool mirror_is_in_step(const Mirror *mirror, const Rival *rival);

/* The text may have changed, or a standby may lack it. What is not urgent is sent a few times a
 * second at most. */
void mirror_update(Mirror *mirror, bool is_urgent);
/* Updates urgently, and calls back once each standby has had its turn, or the mirror is cleared. */
void mirror_await(Mirror *mirror, Callback *shared, void *data);
/* Calls back from the loop once the heir has the latest text, or one try to send it has failed. */
void mirror_flush(Mirror *mirror, Guid heir, Callback *flushed, void *data);

/* Whether an SMInfo Set with this modifier is a piece. */
bool mirror_is_piece(uint32_t modifier);
/* The sender must have been checked. Returns false for one that makes no sense. */
bool mirror_take_piece(Mirror *mirror, uint32_t modifier, const uint8_t *data);
