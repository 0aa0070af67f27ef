// Call stacks. Each is sent once; a call then names its stack by a key.
#pragma once

#include "tracer/inject/channel.h"

// Returns false if the unwinder is missing. Stacks then hold Python frames alone.
bool stacks_start(void);
void stacks_start_again(void); // for the channel of a forked process
uint64_t stacks_capture(struct traced_thread *thread);

// The same with Python's frames alone, which cost no unwinding. 0 if there are none.
uint64_t stacks_capture_python(struct traced_thread *thread);

// Set in the key of a stack that passes through NCCL.
#define STACK_IN_NCCL ((uint64_t)1 << 63)
