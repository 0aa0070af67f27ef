// Follows one process's allocations and handles, and writes each life to the trace's objects.
#pragma once

#include "base/map.h"
#include "base/ranges.h"
#include "schema/api/value.h"
#include "schema/trace/writer.h"

struct lifetimes {
    struct writer *writer;
    struct map live;
    struct map dependants; // an object to the keys of the live ones that it owns
    struct map references; // a handle's object to how many were taken beside the first
    struct ranges holders; // the live memory that a framework may divide
};

// What is known of a call besides its arguments.
struct circumstances {
    uint64_t size;   // of a global, or 0
    uint64_t symbol; // the host variable that the enclosing runtime call named, or 0
    bool captured;
};

bool lifetimes_concern(const struct api *api);

// For a driver call that succeeded.
void lifetimes_note(struct lifetimes *lifetimes, const struct call *call, const cJSON *arguments,
                    struct circumstances circumstances);
void lifetimes_end_context(struct lifetimes *lifetimes, uint64_t handle, int64_t call);

bool lifetimes_is_live(const struct lifetimes *lifetimes, enum object_kind kind, uint64_t handle);

// The live allocation or reservation that holds a range, or 0.
int64_t lifetimes_holder(const struct lifetimes *lifetimes, uint64_t address, uint64_t size);

// The value for a call's `context`.
int64_t lifetimes_context(const struct lifetimes *lifetimes, uint64_t handle);
void lifetimes_free(struct lifetimes *lifetimes);
