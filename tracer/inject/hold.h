// Keeps the program's other threads out of CUDA while one takes a snapshot.
#pragma once

#include "tracer/inject/channel.h"

// Around each outermost call. The first waits while another thread holds.
void hold_enter(struct traced_thread *thread);
void hold_leave(struct traced_thread *thread);

// Returns false if some thread is still in a call at the deadline. hold_end() follows either way.
bool hold_begin(struct traced_thread *thread, int64_t deadline);
void hold_end(void);
