/* The LID map and its file. The file is written off the loop, so a slow disk delays no repair. */
#pragma once

#include "base/log.h"
#include "plan/lid_map.h"
#include "sm/config.h"

typedef struct {
    LidMap *map;
    bool is_renumbering; /* until the fabric is first up, the LIDs that it shows do not count */
    bool is_read_only;   /* in a dry run */
    char *text;          /* as last saved; it may be read while a planner has the map */
    uint64_t version;    /* rises when text changes */
    char *adopted;       /* another manager's text, not yet in the map */
    bool adopted_wins;

    char *path;
    Clock *clock;
    Log *log;
    bool is_unsaved;
    char *saving;
    GError *failure;
    Background *job;
    Callback *idle; /* called once when nothing is left to write */
    void *idle_data;
} LidStore;

/* Each local port has a file of its own, since a host's managers share one folder. Where this
 * port's is missing it starts from the newest of the others and OpenSM's guid2lid. With
 * reassign_lids it starts empty. */
bool lid_store_init(LidStore *store, const char *folder, Guid own_port, const SmConfig *config,
                    Clock *clock, Log *log, GError **error);
/* Finishes any write. */
void lid_store_clear(LidStore *store);

/* Consumes text, from lid_map_format; with NULL it tries again what could not be written. */
void lid_store_save(LidStore *store, GString *text);
/* Returns false, and never calls idle, if nothing is being written. */
bool lid_store_await(LidStore *store, Callback *idle, void *data);

/* Takes another manager's text, at any time. `wins` says whose LID stands where the two differ. */
void lid_store_adopt(LidStore *store, const char *text, bool wins);
/* Puts that in the map, which no planner may be using. */
void lid_store_merge(LidStore *store);
