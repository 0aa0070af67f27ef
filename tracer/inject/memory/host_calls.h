// The tracer's own host functions. The driver runs host functions one at a time, so the tracer adds
// one only where the stream stops for the host anyway, or where a graph copies pageable memory.
#pragma once

#include "tracer/inject/payloads.h"

enum host_task {
    READ_RANGES,    // and nothing else
    ENTER_CALLBACK, // it also tells from when on the program may have relied on the callback
    LEAVE_CALLBACK, // or a wait for a value
    LEAVE_HOST_NODES,
};

// For the thread's open call. The ranges are read when the stream gets here. A refusal gives a
// warning in the trace.
void host_calls_add(struct traced_thread *thread, uint64_t stream, enum host_task task,
                    const struct host_range *ranges, size_t count);
