// What replays have shown about a fault, and its explanation.
#pragma once

#include "analysis/explain/faults/suspects.h"
#include "analysis/explain/inquiry.h"

enum { MOST_ORIGINS = 4 };

enum origin_kind {
    ORIGIN_NOTHING, // since the memory was handed out
    ORIGIN_DROPPED, // nothing since the trace's cut
    ORIGIN_HOST,
    ORIGIN_COLLECTIVE,
    ORIGIN_UPLOAD,
    ORIGIN_COPY,
    ORIGIN_MEMSET,
    ORIGIN_KERNEL,
    ORIGIN_OVERRUN,
};

// What last wrote a bad value.
struct origin {
    enum origin_kind kind;
    struct work work;
    uint64_t address;
    struct buffer holder;
    bool is_stale;       // the reader is a graph that has outlived the holder
    bool source_changed; // for an upload: between its call and the copy
    struct access store; // of a kernel
    // For an overrun: the buffer that it left, and the size that would have held its writes.
    struct buffer overrun;
    uint64_t needed;
};

// The change with which the fault went.
enum cure {
    CURE_NONE,
    CURE_VALUE,  // the bad value, and its equals, replaced
    CURE_RANGE,  // all values that are out of range set to 0
    CURE_BUFFER, // its whole buffer set to 0
    CURE_UNDO,   // the overrun undone
    CURE_UPLOAD, // the upload given the bytes that its source held at the call
    CURE_STACK,
    CURE_SHARED,
};

struct measurement {
    struct sighting sighting;
    struct suspect value;   // the bad one, unless its role is SUSPECT_NONE
    struct suspect relayed; // or else one that fits the address, and that another thread read
    uint64_t at_start;      // what its place held before the launch, which may have changed it
    uint64_t value_count;   // of such values, or 0 if that is not known
    // The writer of that, then the writer of what that one copied, and so on.
    struct origin origins[MOST_ORIGINS];
    size_t origin_count;
    enum cure cure;
    struct sighting enlarged; // with a larger stack, or more shared memory
};

// Whether it says more than the trace alone.
bool measurement_has_result(const struct measurement *measurement);

// `subject` starts the first sentence, and `assertion` is as the driver printed it, or NULL.
void measurement_explain(struct inquiry *inquiry, const struct work *work,
                         const struct measurement *measurement, const char *subject,
                         const char *assertion);

void measurement_free(struct measurement *measurement);

// For origins.c: "at model.py:13, thread block 4, thread 64".
void measurement_add_place(struct text *text, const struct access *access);
void measurement_explain_value(struct inquiry *inquiry, const struct work *work,
                               const struct measurement *measurement);
