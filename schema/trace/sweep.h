// Deletes the rows and the data that a cut has dropped, a little at a time, while a recording goes
// on. For the files of schema/ alone.
#pragma once

#include "schema/trace/database.h"
#include "schema/trace/writer.h"

// A struct with the first field set is an idle one.
struct sweep {
    struct database *database;
    bool is_allowed;
    struct map held; // a chunk to how often it has been added and not yet filed

    unsigned stage; // from 1, or 0 when idle
    struct cut cut;
    struct epoch epoch;
    int64_t next, end; // the keys that the stage has left
    struct map doomed; // chunks that nothing needs
    id_list queue;     // the same, and those that have been added again since
};

void sweep_free(struct sweep *sweep);

// A chunk is held from when it is added until a payload or a piece has it.
void sweep_hold(struct sweep *sweep, int64_t chunk);
void sweep_release(struct sweep *sweep, const int64_t *chunks, size_t count);
