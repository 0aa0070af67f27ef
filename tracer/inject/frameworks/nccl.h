// Stands between a program and its libnccl, with no link against that, and tells NCCL's own CUDA
// calls from the program's.
#pragma once

#include "tracer/inject/channel.h"

// Takes over NCCL's functions, if it is loaded by now. Callers take turns.
void nccl_attach(void);

bool nccl_holds_any(void *const *addresses, size_t count);

// Whether NCCL makes the calling thread's next outermost call for itself.
bool nccl_makes_call(bool is_on_stack);

// Whether a replay can do without such a call.
bool nccl_keeps_to_itself(struct traced_thread *thread, const struct api *api);
