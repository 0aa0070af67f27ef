// Tells whether the work of a call has finished, with no CUDA call: its stream writes a word behind
// it. A token names the call and its mark. Tokens rise with the order of calls.
#pragma once

#include "tracer/inject/channel.h"

uint64_t marks_new_token(void);

// The token of the thread's open call, which gets one now if it has none.
uint64_t marks_token(struct traced_thread *thread);
uint64_t marks_latest(void);

// Has the stream set the mark when it gets here. Returns false if the driver refuses.
bool marks_queue(uint64_t token, uint64_t stream);

// For work that is known to be over.
void marks_set(uint64_t token);

bool marks_passed(uint64_t token);

// Waits for at most so many nanoseconds.
void marks_await(uint64_t token, int64_t limit);
