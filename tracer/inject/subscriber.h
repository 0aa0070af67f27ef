// The CUPTI subscription: which calls are reported, and the records that each gives.
#pragma once

#include "tracer/inject/channel.h"

// Starts recording on the thread that is inside the first cuInit. A problem becomes a warning in
// the trace.
void subscriber_start(struct traced_thread *thread, bool all_calls, bool gpu_times);

// While it is paused, the calling thread's calls are the tracer's own, and are not recorded.
void subscriber_pause(bool paused);
