#include "schema/trace/database.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/fatal.h"
#include "base/numbers.h"
#include "schema/trace/storage/open.h"
#include "schema/trace/storage/wal.h"

#define LONGEST_FIELD (4 * MIB)

extern const char trace_sql[];

// SQLITE_ERROR is a table or a column that is not there.
static bool is_damage(int code)
{
    return code == SQLITE_CORRUPT || code == SQLITE_ERROR || code == SQLITE_TOOBIG ||
           code == SQLITE_MISMATCH;
}

static void fail(struct database *database)
{
    const char *reason = sqlite3_errmsg(database->connection);
    const char *cause = database->store->error;
    const char *path = database->store->path;
    int code = sqlite3_errcode(database->connection);
    if (database->writing) {
        if (!database->error)
            database->error = duplicate(cause ? cause : reason);
        return;
    }
    if (cause)
        die(STATUS_BAD_INPUT, "%s", cause);
    if (code == SQLITE_NOTADB)
        die(STATUS_BAD_INPUT, "%s is not a cutrace trace. Make one with 'cutrace record PROGRAM'",
            path);
    if (!is_damage(code))
        die(STATUS_BAD_INPUT, "cannot read %s: %s. Sorting needs memory, and room in TMPDIR", path,
            reason);
    const char *wal = wal_missing(database->store);
    if (wal)
        die(STATUS_BAD_INPUT, "%s cannot be read without %s. Copy that file with it", path, wal);
    die(STATUS_BAD_INPUT, "%s is damaged or cut short: %s. Copy it again, or record a new one",
        path, code == SQLITE_TOOBIG ? "a field is longer than 4 MiB" : reason);
}

static uint64_t key_of(const char *sql)
{
    return hash_bytes(sql, strlen(sql), 0);
}

static void bind_value(sqlite3_stmt *query, int position, const struct sql_value *value)
{
    if (value->type == SQLITE_INTEGER)
        sqlite3_bind_int64(query, position, value->integer);
    else if (value->type == SQLITE_TEXT)
        sqlite3_bind_text(query, position, value->bytes, -1, SQLITE_STATIC);
    else if (value->type == SQLITE_BLOB)
        sqlite3_bind_blob64(query, position, value->bytes, value->integer, SQLITE_STATIC);
    else
        sqlite3_bind_null(query, position);
}

sqlite3_stmt *database_query(struct database *database, const char *sql,
                             const struct sql_value *values, size_t count)
{
    if (database->error)
        return NULL;
    uint64_t key = key_of(sql);
    sqlite3_stmt *query = map_get_pointer(&database->idle, key);
    map_remove(&database->idle, key);
    if (!query && sqlite3_prepare_v3(database->connection, sql, -1, SQLITE_PREPARE_PERSISTENT,
                                     &query, NULL) != SQLITE_OK) {
        fail(database);
        return NULL;
    }
    for (size_t i = 0; i < count; i++)
        bind_value(query, (int)i + 1, &values[i]);
    return query;
}

void database_finish(struct database *database, sqlite3_stmt *query)
{
    if (!query)
        return;
    sqlite3_reset(query);
    uint64_t key = key_of(sqlite3_sql(query));
    sqlite3_finalize(map_get_pointer(&database->idle, key));
    map_set_pointer(&database->idle, key, query);
}

bool database_next(struct database *database, sqlite3_stmt *query)
{
    int result = query ? sqlite3_step(query) : SQLITE_DONE;
    if (result == SQLITE_ROW)
        return true;
    if (result != SQLITE_DONE)
        fail(database);
    database_finish(database, query);
    return false;
}

int64_t database_run(struct database *database, const char *sql, const struct sql_value *values,
                     size_t count)
{
    sqlite3_stmt *query = database_query(database, sql, values, count);
    if (!database_next(database, query))
        return 0;
    int64_t result = sqlite3_column_int64(query, 0);
    database_finish(database, query);
    return result;
}

int64_t database_insert(struct database *database, const char *sql, const struct sql_value *values,
                        size_t count)
{
    database_run(database, sql, values, count);
    return database->error ? 0 : sqlite3_last_insert_rowid(database->connection);
}

void database_script(struct database *database, const char *sql)
{
    if (!database->error && sqlite3_exec(database->connection, sql, NULL, NULL, NULL) != SQLITE_OK)
        fail(database);
}

static void connect_to_store(struct database *database)
{
    char *uri = store_uri(database->store);
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX;
    if (sqlite3_open_v2(uri, &database->connection, flags, NULL) != SQLITE_OK)
        fail(database);
    free(uri);
    // A trace cannot make its reader run SQL: a view in the place of a table is an error.
    sqlite3 *connection = database->connection;
    sqlite3_db_config(connection, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_db_config(connection, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_db_config(connection, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_limit(connection, SQLITE_LIMIT_LENGTH, LONGEST_FIELD);
    sqlite3_db_config(connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
}

void database_connect(struct database *database, struct store *store)
{
    *database = (struct database){.store = store, .writing = true};
    if (store->error) {
        database->error = duplicate(store->error);
        return;
    }
    connect_to_store(database);
    database_script(database, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF");
}

void database_create_tables(struct database *database, int page_size, int reserved)
{
    // Without secure_delete, a page that is freed may never be written, and so have no stamp. A
    // recording that drops its start turns it off, and follows the freelist.
    char *settings = format_string("PRAGMA page_size = %d; PRAGMA secure_delete = ON", page_size);
    char *tables = format_string("BEGIN; PRAGMA application_id = %d; PRAGMA user_version = %d; %s",
                                 TRACE_APPLICATION_ID, TRACE_FORMAT_VERSION, trace_sql);
    database_script(database, settings);
    if (!database->error)
        sqlite3_file_control(database->connection, "main", SQLITE_FCNTL_RESERVE_BYTES, &reserved);
    database_script(database, tables);
    free(settings);
    free(tables);
}

void database_copy(struct database *database, struct database *source)
{
    if (database->error)
        return;
    sqlite3_backup *backup =
        sqlite3_backup_init(database->connection, "main", source->connection, "main");
    if (backup)
        sqlite3_backup_step(backup, -1);
    if (!backup || sqlite3_backup_finish(backup) != SQLITE_OK)
        fail(database);
}

void database_open(struct database *database, const char *path)
{
    *database = (struct database){.store = store_open(path)};
    connect_to_store(database);
    // In this locking mode SQLite reads a write-ahead log without shared memory.
    database_script(database,
                    "PRAGMA locking_mode = EXCLUSIVE; PRAGMA cell_size_check = ON; BEGIN");
}

static void finalize(void *query)
{
    sqlite3_finalize(query);
}

void database_close(struct database *database)
{
    map_free(&database->idle, finalize);
    sqlite3_close_v2(database->connection);
    if (!database->writing)
        store_close(database->store);
    free(database->error);
    *database = (struct database){0};
}

char *database_close_derived(struct database *database, const struct database *source)
{
    struct store *store = database->store;
    if (database->error)
        store_fail(store, duplicate(database->error));
    else if (!file_publish(store->file))
        store_fail_with_errno(store);
    database_close(database);
    char *error = store->error ? duplicate(store->error) : NULL;
    if (error && store->file >= 0)
        unlink(store->path);
    store_close(store);
    if (source->store->error)
        die(STATUS_BAD_INPUT, "%s", source->store->error);
    return error;
}

const char *column_text(sqlite3_stmt *query, int column)
{
    const char *text = (const char *)sqlite3_column_text(query, column);
    return text ? text : "";
}

struct digest column_digest(sqlite3_stmt *query, int column)
{
    struct digest digest = {0};
    const void *bytes = sqlite3_column_blob(query, column);
    if (bytes && sqlite3_column_bytes(query, column) == sizeof digest)
        memcpy(&digest, bytes, sizeof digest);
    return digest;
}
