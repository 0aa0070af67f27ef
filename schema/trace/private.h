// What the files of the trace reader share.
#pragma once

#include <zstd.h>

#include "schema/trace/database.h"
#include "schema/trace/trace.h"

#define LARGEST_ID ((int64_t)1 << 48)

// The only payloads that a call before a cut keeps, for SQL.
#define IMAGE_ROLES "('image', 'wrapped', 'prelinked')"

enum { FIRST_VERSION_WITH_TIMELINE = 2, FIRST_VERSION_WITH_BLOCKS = 3 };

struct trace {
    struct database database;
    int64_t version; // of the format
    int64_t opening_time;
    process_list processes;
    device_list devices;
    struct map apis;        // by id
    struct map threads;     // by id
    struct map arguments;   // by id, until the next trim
    VECTOR(cJSON *) parsed; // the same, in the order of their allocation
    size_t argument_bytes;
    struct map kernels;    // by id
    struct map frames;     // by id
    struct map locations;  // by stack
    struct map operations; // by stack
    struct map strings;    // by hash
    struct map digests;    // of all payloads, once they are asked for
    struct map altered;    // the chunks that were warned about
    struct map caches;     // by kind
    bool has_cuts;         // the tables for them
    VECTOR(struct cut) cuts;
    const struct cut *unswept; // its dropped calls still have rows, which count as absent
    struct map kept;           // the calls before it that do count
    bool has_ranks;            // the tables for them
    communicator_list communicators;
    bool is_borrowed; // the connection is a writer's
    VECTOR(void *) owned;
    ZSTD_DCtx *decompressor;
    char *chunk;
};

struct cursor {
    struct trace *trace;
    sqlite3_stmt *query; // NULL past the last row
};

// Reads what a writer's connection has written, committed or not.
struct trace *trace_borrow(const struct database *database);

void database_add_cut(struct database *database, const struct cut *cut, bool is_swept);
bool trace_has_table(struct trace *trace, const char *name);
bool trace_has_column(struct trace *trace, const char *table, const char *name);
void trace_load_cuts(struct trace *trace);
void trace_load_communicators(struct trace *trace);
bool trace_has_dropped(const struct trace *trace, const struct call *call);

struct cursor *cursor_open(struct trace *trace, sqlite3_stmt *query);

// Returns the query at its next row, or NULL.
sqlite3_stmt *cursor_step(struct cursor *cursor);

// Copies that live as long as the trace.
const char *trace_keep_text(struct trace *trace, const char *text);
void *trace_keep(struct trace *trace, const void *bytes, size_t size);

string_list trace_collect_text(struct trace *trace, sqlite3_stmt *query);
_Noreturn void trace_damaged(const struct trace *trace, const char *what, int64_t id);
