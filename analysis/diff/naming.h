// Names for addresses and handles that are the same in every run of a program: "16 bytes into the
// third allocation". It follows a trace's objects as its user goes through the calls in order.
#pragma once

#include "schema/trace/trace.h"

#define HOST_NAME UINT64_MAX // the hash of every address that lies in no memory of CUDA

struct naming;

struct name {
    uint64_t hash;
    int64_t created; // the call that made the object or recorded the event, or 0 if there is none
    uint64_t offset;
};

// Whose calls are taken to come in the same order in every run.
enum grouping {
    BY_THREAD, // objects are numbered within the thread that made them, and not the process
    BY_PROCESS,
    BY_STREAM, // all streams have one name
};

struct naming *naming_begin(struct trace *trace, enum grouping grouping);
void naming_end(struct naming *naming);

bool naming_under_python(struct trace *trace, int64_t process);

// Each call passed to these must be no earlier than the one before.
struct name naming_address(struct naming *naming, const struct call *call, uint64_t address);
struct name naming_handle(struct naming *naming, const struct call *call, enum object_kind kind,
                          uint64_t handle);

// For a word that may be a pointer as below, or a graph's condition. The hash is 0 if it is
// neither.
struct name naming_word(struct naming *naming, const struct call *call, uint64_t word);

// For data with no type: a word that points at CUDA memory, or near host memory that calls were
// passed, becomes its name. Any other stays as it is.
void naming_rename_words(struct naming *naming, const struct call *call, void *bytes, size_t size);
