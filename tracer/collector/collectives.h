// Follows one process's communicators, numbers their operations, and notes when each has ended.
#pragma once

#include "tracer/collector/recording.h"

struct assembler;
struct ring_thread;

// A zeroed struct is an empty one.
struct collectives {
    struct map members; // by handle
    struct map making;  // the same for those that an operation is making, by its token
    struct map unseen;  // how many were made unseen, by rank and size
    VECTOR(struct member *) all;
    VECTOR(struct awaited) pending;
    int64_t failed_call; // NCCL's latest
    int64_t next_note;   // that one is still pending
};

// These two return false if the record makes no sense.
bool collectives_take(struct assembler *assembler, struct ring_thread *thread,
                      const struct record_collective *record);
bool collectives_take_end(struct assembler *assembler, const struct record_collective_end *record);

// Returns whether it has written anything.
bool collectives_read_marks(struct assembler *assembler, bool is_last);
void collectives_free(struct collectives *collectives);
