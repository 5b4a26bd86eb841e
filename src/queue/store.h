/* The job store, in SQLite. Changes gather in one transaction, and none of them can fail until
 * store_commit, which makes all of them durable or none. */
#pragma once

#include "queue/backfill.h"
#include "queue/request.h"

typedef struct Store Store;

/* One task that has been given a berth. */
typedef struct {
    unsigned berth, task;
    int64_t job, serial, started;
    Holding holding;
    bool deleted, this_boot;
} StoredRun;

Store *store_open(const char *path, GError **error);
void store_free(Store *store);

/* Makes the next commit fail, for a change that was to go with it. Consumes error. */
void store_spoil(Store *store, GError *error);
bool store_commit(Store *store, GError **error);

void store_add_job(Store *store, const Request *request, const Tasks *tasks);
void store_set_request(Store *store, const Request *request);
void store_set_tasks(Store *store, int64_t job, const Tasks *tasks, const char *fault);
void store_remove_job(Store *store, int64_t job);
void store_set_run(Store *store, const StoredRun *run);
void store_remove_run(Store *store, unsigned berth);
/* How a task ended, kept for a week for a qsub -sync that may have lost its connection. */
void store_add_outcome(Store *store, int64_t job, int exit_code, const char *text);

/* Lines of the accounting file that may not have reached its disk. The caller frees the list. */
void store_add_unsynced(Store *store, const char *line);
GPtrArray *store_unsynced_of_earlier_boots(Store *store);
void store_remove_unsynced(Store *store);

/* The request's text form, or its decoded public part; empty if it cannot be read, which spoils
 * the commit. The caller frees the result. */
char *store_request_text(Store *store, int64_t job, RequestPart parts);
Request *store_request(Store *store, int64_t job);

typedef struct {
    void (*job)(void *data, const Request *request, const char *tasks, const char *fault);
    void (*run)(void *data, const StoredRun *run);
    void *data;
} StoreReader;

/* Jobs by id, then runs. Returns the highest id that was ever given. */
int64_t store_read(Store *store, const StoreReader *reader);

typedef void OutcomeFound(void *data, int exit_code, const char *text);
void store_read_outcomes(Store *store, int64_t job, OutcomeFound *found, void *data);
