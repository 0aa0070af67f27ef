// Records host data at the driver calls that concern it. docs/host-memory.md has the method.
#pragma once

#include "schema/api/native.h"
#include "tracer/inject/channel.h"

// Just before the call's entry is sent, which memory_before() must follow at once.
void memory_prepare(struct traced_thread *thread, struct open_call *call, const void *parameters);
void memory_before(struct traced_thread *thread, struct open_call *call, const void *parameters);

void memory_after(struct traced_thread *thread, struct open_call *call, const void *parameters,
                  int code, bool captured);
void memory_note_allocation(struct traced_thread *thread, const struct api *api,
                            const void *parameters, uint64_t size, uint64_t context);
void memory_end_context(uint64_t context);
