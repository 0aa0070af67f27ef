// Stores the data of one process's asynchronous copies, as the GPU puts it into the shared areas.
#pragma once

#include "tracer/collector/recording.h"

// A struct with the first three fields set is an empty one.
struct staged {
    struct recording *recording;
    int64_t process;
    const struct pointers *pointers;
    VECTOR(struct bytes) areas;
    VECTOR(struct slot) slots; // oldest first
    char *scratch;
};

void staged_add_area(struct staged *staged, int file);

// Returns false if the record makes no sense.
bool staged_expect(struct staged *staged, struct record_staged record, int64_t call);

bool staged_has_mark(const struct staged *staged, uint64_t token);

// Works for a short while, so that a commit can follow, and returns how many bytes it took.
uint64_t staged_collect(struct staged *staged);

// Deals with the copies that never ran, and frees the struct's contents.
void staged_finish(struct staged *staged);
