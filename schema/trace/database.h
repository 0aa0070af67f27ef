// SQLite with prepared statements kept for reuse. For the files of schema/ alone.
#pragma once

#include <sqlite3.h>

#include "base/digest.h"
#include "base/map.h"
#include "schema/trace/storage/store.h"

enum { TRACE_FORMAT_VERSION = 3 };

// What `apis.class` holds for a derived description.
#define CLASS_OF_NCCL "nccl"
#define CLASS_OF_COLLECTIVE "collective"

struct database {
    sqlite3 *connection;
    struct store *store;
    struct map idle; // statements that are not in use, by a hash of their text
    // A reader dies on an error. A writer keeps the first one here, and does nothing after it.
    bool writing;
    char *error;
};

struct sql_value {
    int type; // SQLITE_INTEGER and so on
    int64_t integer;
    const void *bytes;
};

static inline struct sql_value sql_integer(uint64_t value)
{
    return (struct sql_value){SQLITE_INTEGER, (int64_t)value, NULL};
}

// NULL in place of 0.
static inline struct sql_value sql_optional(uint64_t value)
{
    return (struct sql_value){value ? SQLITE_INTEGER : SQLITE_NULL, (int64_t)value, NULL};
}

static inline struct sql_value sql_text(const char *text)
{
    return (struct sql_value){text ? SQLITE_TEXT : SQLITE_NULL, 0, text};
}

static inline struct sql_value sql_blob(const void *bytes, size_t size)
{
    return (struct sql_value){SQLITE_BLOB, (int64_t)size, bytes};
}

#define SQL_VALUES(...)                                                                            \
    (struct sql_value[]){{0}, __VA_ARGS__} + 1,                                                    \
        sizeof((struct sql_value[]){{0}, __VA_ARGS__}) / sizeof(struct sql_value) - 1

// Starts a query. Step it until database_next() returns false, or else call database_finish().
// Bound text and blobs must outlive it.
sqlite3_stmt *database_query(struct database *database, const char *sql,
                             const struct sql_value *values, size_t count);
bool database_next(struct database *database, sqlite3_stmt *query);
void database_finish(struct database *database, sqlite3_stmt *query);

// Runs a statement, and returns the first column of its first row, or 0.
int64_t database_run(struct database *database, const char *sql, const struct sql_value *values,
                     size_t count);

// Runs an INSERT, and returns the new row's id.
int64_t database_insert(struct database *database, const char *sql, const struct sql_value *values,
                        size_t count);

void database_script(struct database *database, const char *sql);

// Connects to an empty store for writing. There is no rolling back.
void database_connect(struct database *database, struct store *store);

// These fill it. The first begins a transaction, and in it makes the tables of a trace. SQLite
// leaves the last `reserved` bytes of each page alone.
void database_create_tables(struct database *database, int page_size, int reserved);
void database_copy(struct database *database, struct database *source);

// Opens a file for reading, in a way that is safe for one from a stranger.
void database_open(struct database *database, const char *path);

// Closes the store too, unless database_connect() was given that.
void database_close(struct database *database);

// Closes a database that was written from `source`, and its store. After an error it removes the
// file, and returns the reason, which the caller frees. An error of the source ends the command.
char *database_close_derived(struct database *database, const struct database *source);

// Never NULL, and valid until the next step.
const char *column_text(sqlite3_stmt *query, int column);
struct digest column_digest(sqlite3_stmt *query, int column);
