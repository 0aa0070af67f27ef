// The host memory that each executable graph reads and writes, which is recorded at every launch.
#pragma once

#include "tracer/inject/memory/mapped.h"

// After a successful call that has ROLE_EXECUTABLE and is not a launch.
void graphs_note_change(struct traced_thread *thread, const struct api *api,
                        const struct roles *roles);

void graphs_find_touches(uint64_t handle, struct touches *touches);

// For pageable memory, and what host nodes write.
void graphs_before_launch(struct traced_thread *thread, uint64_t handle, uint64_t stream);
void graphs_after_launch(struct traced_thread *thread, uint64_t handle, uint64_t stream);
