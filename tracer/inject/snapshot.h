// Takes a snapshot when the collector asks for one, at the program's next wait. The collector knows
// what is alive, and says what to read.
#pragma once

#include "tracer/inject/channel.h"

// Without this, the two below do nothing.
void snapshot_allow(void);

// Around each outermost call, outside its records.
void snapshot_before_call(struct traced_thread *thread);
void snapshot_after_call(struct traced_thread *thread, int code);
