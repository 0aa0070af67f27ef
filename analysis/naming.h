// Names for addresses and handles that are the same in every run of a program: "16 bytes into the
// third allocation". It follows a trace's objects as its user goes through the calls in order.
#pragma once

#include "schema/trace.h"

struct naming;

struct name {
    uint64_t hash;
    int64_t created; // the call that made the object or recorded the event, or 0 if there is none
    uint64_t offset;
};

// Objects are numbered within the thread that made them, or else within the process.
struct naming *naming_begin(struct trace *trace, bool by_thread);
void naming_end(struct naming *naming);

// Each call passed to these must be no earlier than the one before.
struct name naming_address(struct naming *naming, const struct call *call, uint64_t address);
struct name naming_handle(struct naming *naming, const struct call *call, enum object_kind kind,
                          uint64_t handle);

// For data with no type: a word that points at CUDA memory, or near host memory that calls were
// passed, becomes its name. Any other stays as it is.
uint64_t naming_word(struct naming *naming, const struct call *call, uint64_t word);
