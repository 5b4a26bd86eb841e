#include "queue/store.h"

#include <errno.h>
#include <sqlite3.h>
#include <string.h>

#include "base/error.h"
#include "proc/procfs.h"

#define STORE_VERSION 1
enum { OUTCOME_SECONDS = 7 * 24 * 3600, BUSY_PATIENCE_MS = 5000 };

/* Exclusive locking needs no shared memory, so it works on NFS. Syncing a log that has stopped
 * growing takes half as long, so the log is kept short. */
static const char settings[] = "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL;"
                               "PRAGMA synchronous = FULL; PRAGMA wal_autocheckpoint = 256;";

/* The private part has a table of its own, so that a change of state does not write it again. */
static const char schema[] =
    "BEGIN;"
    "CREATE TABLE job (id INTEGER PRIMARY KEY AUTOINCREMENT, request, tasks, fault);"
    "CREATE TABLE private (job INTEGER PRIMARY KEY, request, script);"
    "CREATE TABLE run (berth INTEGER PRIMARY KEY, job, task, serial, started, slots, memory,"
    "                  latest_end, deleted, boot);"
    "CREATE TABLE outcome (job, time, exit_code, text);"
    "CREATE TABLE unsynced (line, boot);"
    "CREATE INDEX outcome_by_job ON outcome (job);"
    "CREATE INDEX outcome_by_time ON outcome (time);"
    "PRAGMA user_version = " G_STRINGIFY(STORE_VERSION) "; COMMIT;";

struct Store {
    char *path;
    sqlite3 *db;
    GHashTable *statements; /* by the address of their text */
    GError *fault;          /* the first since the last commit */
    char boot[40];
};

void store_spoil(Store *store, GError *error)
{
    if (store->fault)
        g_error_free(error);
    else
        store->fault = error;
}

static void note_fault(Store *store)
{
    int code = sqlite3_errcode(store->db), number = sqlite3_system_errno(store->db);
    bool from_system = code == SQLITE_IOERR || code == SQLITE_CANTOPEN;
    if (!store->fault)
        error_set(&store->fault, ERR_SYSTEM, "%s: %s", store->path,
                  code == SQLITE_FULL     ? g_strerror(ENOSPC)
                  : from_system && number ? g_strerror(number)
                                          : sqlite3_errmsg(store->db));
}

typedef struct {
    int64_t number;
    const char *text; /* takes the number's place, and must outlive the statement's run */
} Value;
#define NUMBER(value)                                                                              \
    {                                                                                              \
        .number = (int64_t)(value)                                                                 \
    }
#define TEXT(value)                                                                                \
    {                                                                                              \
        .text = (value)                                                                            \
    }
typedef struct {
    const Value *items;
    int count;
} Values;
#define VALUES(...)                                                                                \
    ((Values){(const Value[]){__VA_ARGS__}, sizeof((Value[]){__VA_ARGS__}) / sizeof(Value)})
#define NO_VALUES ((Values){0})

static sqlite3_stmt *query(Store *store, const char *sql, Values values)
{
    sqlite3_stmt *statement = g_hash_table_lookup(store->statements, sql);
    if (!statement && sqlite3_prepare_v2(store->db, sql, -1, &statement, NULL) == SQLITE_OK)
        g_hash_table_insert(store->statements, (void *)sql, statement);
    if (!statement)
        note_fault(store);
    for (int i = 0; i < values.count; i++) {
        if (values.items[i].text)
            sqlite3_bind_text(statement, i + 1, values.items[i].text, -1, SQLITE_STATIC);
        else
            sqlite3_bind_int64(statement, i + 1, values.items[i].number);
    }
    return statement;
}

/* Call until it returns false. */
static bool next_row(Store *store, sqlite3_stmt *statement)
{
    int status = sqlite3_step(statement);
    if (status == SQLITE_ROW)
        return true;
    if (status != SQLITE_DONE)
        note_fault(store);
    sqlite3_reset(statement);
    if (statement)
        sqlite3_clear_bindings(statement); /* the texts were only lent */
    return false;
}

static const char *column_text(sqlite3_stmt *row, int column)
{
    return (const char *)sqlite3_column_text(row, column) ?: "";
}

static int64_t single_number(Store *store, const char *sql)
{
    int64_t number = 0;
    for (sqlite3_stmt *row = query(store, sql, NO_VALUES); next_row(store, row);)
        number = sqlite3_column_int64(row, 0);
    return number;
}

static void change(Store *store, const char *sql, Values values)
{
    if (!store->fault && sqlite3_get_autocommit(store->db))
        single_number(store, "BEGIN");
    if (!store->fault)
        next_row(store, query(store, sql, values));
}

bool store_commit(Store *store, GError **error)
{
    if (!store->fault && !sqlite3_get_autocommit(store->db))
        single_number(store, "COMMIT");
    if (!store->fault)
        return true;
    sqlite3_exec(store->db, "ROLLBACK", NULL, NULL, NULL);
    g_propagate_error(error, g_steal_pointer(&store->fault));
    return false;
}

static void finalize(void *statement)
{
    sqlite3_finalize(statement);
}

/* The lock is taken once, here. A dying daemon or a backup may hold it for a moment yet. */
static void set_up(Store *store, const char *path)
{
    if (sqlite3_open(path, &store->db) || sqlite3_busy_timeout(store->db, BUSY_PATIENCE_MS) ||
        sqlite3_exec(store->db, settings, NULL, NULL, NULL)) {
        note_fault(store);
        return;
    }
    int64_t version = single_number(store, "PRAGMA user_version");
    if (!store->fault && version == 0 && sqlite3_exec(store->db, schema, NULL, NULL, NULL))
        note_fault(store);
    else if (version > STORE_VERSION)
        error_set(&store->fault, ERR_INVALID,
                  "%s has format %" G_GINT64_FORMAT ", from a newer tacet; this one reads %d", path,
                  version, STORE_VERSION);
}

Store *store_open(const char *path, GError **error)
{
    Store *store = g_new0(Store, 1);
    store->statements = g_hash_table_new_full(NULL, NULL, NULL, finalize);
    store->path = g_strdup(path);
    procfs_boot_id(store->boot, sizeof store->boot);
    set_up(store, path);
    if (store_commit(store, error))
        return store;
    store_free(store);
    return NULL;
}

void store_free(Store *store)
{
    g_hash_table_unref(store->statements);
    sqlite3_close(store->db);
    g_clear_error(&store->fault);
    g_free(store->path);
    g_free(store);
}

void store_add_job(Store *store, const Request *request, const Tasks *tasks)
{
    g_autofree char *shown = request_encode(request, PART_PUBLIC);
    g_autofree char *hidden = request_encode(request, PART_PRIVATE);
    g_autofree char *script = request_encode(request, PART_SCRIPT);
    g_autofree char *spans = tasks_encode(tasks);
    change(store, "INSERT INTO job VALUES (?, ?, ?, '')",
           VALUES(NUMBER(request->id), TEXT(shown), TEXT(spans)));
    change(store, "INSERT INTO private VALUES (?, ?, ?)",
           VALUES(NUMBER(request->id), TEXT(hidden), TEXT(script)));
}

void store_set_request(Store *store, const Request *request)
{
    g_autofree char *text = request_encode(request, PART_PUBLIC);
    change(store, "UPDATE job SET request = ? WHERE id = ?",
           VALUES(TEXT(text), NUMBER(request->id)));
}

void store_set_tasks(Store *store, int64_t job, const Tasks *tasks, const char *fault)
{
    g_autofree char *spans = tasks_encode(tasks);
    change(store, "UPDATE job SET tasks = ?, fault = ? WHERE id = ?",
           VALUES(TEXT(spans), TEXT(fault ?: ""), NUMBER(job)));
}

void store_remove_job(Store *store, int64_t job)
{
    change(store, "DELETE FROM job WHERE id = ?", VALUES(NUMBER(job)));
    change(store, "DELETE FROM private WHERE job = ?", VALUES(NUMBER(job)));
}

void store_set_run(Store *store, const StoredRun *run)
{
    change(store, "REPLACE INTO run VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
           VALUES(NUMBER(run->berth), NUMBER(run->job), NUMBER(run->task), NUMBER(run->serial),
                  NUMBER(run->started), NUMBER(run->holding.room.slots),
                  NUMBER(run->holding.room.memory), NUMBER(run->holding.end), NUMBER(run->deleted),
                  TEXT(run->this_boot ? store->boot : "")));
}

void store_remove_run(Store *store, unsigned berth)
{
    change(store, "DELETE FROM run WHERE berth = ?", VALUES(NUMBER(berth)));
}

void store_add_outcome(Store *store, int64_t job, int exit_code, const char *text)
{
    int64_t now = time(NULL);
    change(store, "DELETE FROM outcome WHERE time < ? AND job NOT IN (SELECT id FROM job)",
           VALUES(NUMBER(now - OUTCOME_SECONDS)));
    change(store, "INSERT INTO outcome VALUES (?, ?, ?, ?)",
           VALUES(NUMBER(job), NUMBER(now), NUMBER(exit_code), TEXT(text)));
}

void store_add_unsynced(Store *store, const char *line)
{
    change(store, "INSERT INTO unsynced VALUES (?, ?)", VALUES(TEXT(line), TEXT(store->boot)));
}

GPtrArray *store_unsynced_of_earlier_boots(Store *store)
{
    GPtrArray *lines = list_new();
    sqlite3_stmt *row = query(store, "SELECT line FROM unsynced WHERE boot != ? ORDER BY rowid",
                              VALUES(TEXT(store->boot)));
    while (next_row(store, row))
        g_ptr_array_add(lines, g_strdup(column_text(row, 0)));
    return lines;
}

void store_remove_unsynced(Store *store)
{
    /* Without a condition, even an empty table would be written again. */
    change(store, "DELETE FROM unsynced WHERE line NOT NULL", NO_VALUES);
}

char *store_request_text(Store *store, int64_t job, RequestPart parts)
{
    static const struct {
        RequestPart part;
        const char *sql;
    } sources[] = {{PART_PUBLIC, "SELECT request FROM job WHERE id = ?"},
                   {PART_PRIVATE, "SELECT request FROM private WHERE job = ?"},
                   {PART_SCRIPT, "SELECT script FROM private WHERE job = ?"}};
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(sources); i++) {
        if (!(parts & sources[i].part))
            continue;
        sqlite3_stmt *row = query(store, sources[i].sql, VALUES(NUMBER(job)));
        while (next_row(store, row))
            g_string_append(text, column_text(row, 0));
    }
    return g_string_free(text, FALSE);
}

Request *store_request(Store *store, int64_t job)
{
    g_autofree char *text = store_request_text(store, job, PART_PUBLIC);
    Request *request = request_new();
    request_decode(request, text);
    return request;
}

static StoredRun run_in(const Store *store, sqlite3_stmt *row)
{
    return (StoredRun){
        .berth = (unsigned)sqlite3_column_int(row, 0),
        .job = sqlite3_column_int64(row, 1),
        .task = (unsigned)sqlite3_column_int(row, 2),
        .serial = sqlite3_column_int64(row, 3),
        .started = sqlite3_column_int64(row, 4),
        .holding = {{(unsigned)sqlite3_column_int(row, 5), (uint64_t)sqlite3_column_int64(row, 6)},
                    sqlite3_column_int64(row, 7)},
        .deleted = sqlite3_column_int(row, 8),
        .this_boot = strcmp(column_text(row, 9), store->boot) == 0,
    };
}

int64_t store_read(Store *store, const StoreReader *reader)
{
    sqlite3_stmt *row =
        query(store, "SELECT request, tasks, fault FROM job ORDER BY id", NO_VALUES);
    while (next_row(store, row)) {
        g_autoptr(Request) request = request_new();
        request_decode(request, column_text(row, 0));
        reader->job(reader->data, request, column_text(row, 1), column_text(row, 2));
    }
    for (row = query(store, "SELECT * FROM run", NO_VALUES); next_row(store, row);) {
        StoredRun run = run_in(store, row);
        reader->run(reader->data, &run);
    }
    return single_number(store, "SELECT seq FROM sqlite_sequence WHERE name = 'job'");
}

void store_read_outcomes(Store *store, int64_t job, OutcomeFound *found, void *data)
{
    sqlite3_stmt *row =
        query(store, "SELECT exit_code, text FROM outcome WHERE job = ? ORDER BY rowid",
              VALUES(NUMBER(job)));
    while (next_row(store, row))
        found(data, sqlite3_column_int(row, 0), column_text(row, 1));
}
