// What the files of the trace writer share.
#pragma once

#include "base/text.h"
#include "schema/trace/chunks.h"
#include "schema/trace/storage/live_writer.h"
#include "schema/trace/sweep.h"
#include "schema/trace/writer.h"

enum { BATCH = 64 }; // calls per INSERT: a statement costs more than a row

struct api_use {
    int64_t id;
    int64_t new_calls; // since the last commit
};

struct writer {
    struct live_writer live;
    struct database database;
    struct map apis;    // struct api * to struct api_use *
    struct map results; // the codes that have a name in the trace
    struct call batch[BATCH];
    size_t batched;
    int64_t next_call;
    int64_t last_object, last_thread; // the id of a dropped row is never given again
    struct text insert_one, insert_batch;
    struct chunks chunks;
    struct sweep sweep;
};

void writer_flush_calls(struct writer *writer);
