/* Ports behind which something answers wrongly or not at all. Each stays unlinked, is named in the
 * log once, and is tried again ever more slowly. */
#pragma once

#include "sm/inventory.h"

typedef enum {
    TROUBLE_NONE,
    TROUBLE_SILENT,
    TROUBLE_GARBLED,
    TROUBLE_DUPLICATE,
    TROUBLE_REFUSES,
    TROUBLE_PAST_LIMIT,
} TroubleKind;

enum { TRIES_THAT_PROVE_SILENCE = 3 };

typedef struct {
    DevicePort *port;
    Guid culprit; /* the node behind it, if known */
    TroubleKind kind;
    unsigned n_tries;
    Micros retry_at;
} Trouble;

typedef struct {
    Inventory *inventory;
    Clock *clock;
    Log *log;
    GTree *by_port; /* of Trouble, in order of GUID and port number */
} Troubles;

void troubles_init(Troubles *troubles, Inventory *inventory, Clock *clock, Log *log);
void troubles_clear(Troubles *troubles);

/* Cuts the port's link, if it has one. culprit may be GUID_NONE. */
void troubles_note(Troubles *troubles, DevicePort *port, TroubleKind kind, Guid culprit);
/* The same for every port that faces the switch. */
void troubles_note_around(Troubles *troubles, Device *device, TroubleKind kind);
TroubleKind troubles_of(const Troubles *troubles, const DevicePort *port);
void troubles_drop(Troubles *troubles, const DevicePort *port);
/* Once a sweep has succeeded: the ports that have a link again are well. */
void troubles_drop_mended(Troubles *troubles);

/* Has the next discovery try the ports whose time has come. */
void troubles_retry_due(Troubles *troubles);
/* When that is next worth doing; G_MAXINT64 for never. */
Micros troubles_next_retry(const Troubles *troubles);

/* The Troubles of the ports that are unlinked now. The caller frees the array. */
GPtrArray *troubles_list(const Troubles *troubles);
char *trouble_describe(const Trouble *trouble);
