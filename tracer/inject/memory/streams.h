// What the tracer needs to know of the program's streams.
#pragma once

#include "tracer/inject/channel.h"

// The stream that a call works on, as the tracer passes it to the driver.
uint64_t streams_of_call(const struct api *api, const void *parameters);

// A number that is the same for two handles only if they mean one stream.
uint64_t streams_identity(const struct traced_thread *thread, uint64_t stream);

void streams_count_captures(const struct api *api, int code);
bool streams_may_capture(void);

// Whether work on a stream goes into a graph. The tracer must then add none of its own.
bool streams_is_capturing(uint64_t stream, uint64_t *graph);

// The last resort, which changes the program's timing. Returns false if the stream's work has not
// finished within two seconds, as it may be waiting for this very thread.
bool streams_wait(uint64_t stream);
