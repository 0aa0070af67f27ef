// Words in host memory that a stream waits for. The host sets them with no CUDA call, so each is
// read at the exit of every call, until its stream has gone on.
#pragma once

#include "tracer/inject/channel.h"

// After a call that waits for values, or writes them.
void gates_note_call(struct traced_thread *thread, const struct api *api, const void *parameters,
                     bool captured);

// Gives the thread's open call the words that have changed.
void gates_poll(struct traced_thread *thread);
