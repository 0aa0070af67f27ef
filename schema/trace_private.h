// What the files of the trace reader share.
#pragma once

#include <zstd.h>

#include "schema/database.h"
#include "schema/trace.h"

struct trace {
    struct database database;
    process_list processes;
    device_list devices;
    struct map apis;      // by id
    struct map threads;   // by id
    struct map arguments; // by id, until the next trim
    size_t argument_bytes;
    struct map kernels;   // by id
    struct map frames;    // by id
    struct map locations; // by stack
    struct map strings;   // by hash
    struct map altered;   // the chunks that were warned about
    VECTOR(void *) owned;
    ZSTD_DCtx *decompressor;
    char *chunk;
};

// Copies that live as long as the trace.
const char *trace_keep_text(struct trace *trace, const char *text);
void *trace_keep(struct trace *trace, const void *bytes, size_t size);

string_list trace_collect_text(struct trace *trace, sqlite3_stmt *query);
_Noreturn void trace_damaged(const struct trace *trace, const char *what, int64_t id);
