/* While the hold is on, links to equipment that has never been in service stay in Init. */
#pragma once

#include "plan/lid_map.h"
#include "sm/cables.h"

typedef struct {
    bool is_on;
    bool sweeping_is_off;
    Cables *cables;
    GHashTable *admitted_hosts; /* port GUIDs, until they have LIDs to be known by */
    uint64_t revision;          /* rises with each change, at whichever manager that is made */
    char *path;
} Hold;

/* Reads the file at path, if there is one. If sweeping was off, the hold is on instead. */
bool hold_init(Hold *hold, Cables *cables, const char *path, GError **error);
void hold_clear(Hold *hold);
/* Keeps the hold, whether sweeping is off, and the drains, for the next start. */
bool hold_save(Hold *hold, const Inventory *inventory, GError **error);

/* The file's text, which the caller frees. */
GString *hold_format(const Hold *hold);
/* Makes another manager's text ours, and saves it. If we are master too, the later revision stands,
 * and of two equal ones all that either holds back. */
bool hold_adopt(Hold *hold, const char *text, bool is_contest, GError **error);

/* For a link that is not Active. A host is known by having had a LID. */
bool hold_keeps_out(const Hold *hold, const LidMap *lids, const Inventory *inventory,
                    const DevicePort *port);
void hold_admit_link(Hold *hold, const DevicePort *port);
