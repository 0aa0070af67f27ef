// Where a trace can be cut with nothing lost.
#pragma once

#include "schema/trace/trace.h"

struct safe_call {
    int64_t id;         // an outermost call
    const char *reason; // why it is not the one asked for, which "lies" there, or NULL
    bool waits;         // work is pending, and has been for too many calls to go back
};

// The nearest one at or before a call, but not before the trace's own cut. With `may_wait`, pending
// work is no reason to go back.
struct safe_call safe_call_find(struct trace *trace, const struct call *call, bool may_wait);
