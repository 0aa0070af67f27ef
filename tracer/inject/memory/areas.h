// Memory that the GPU writes for the tracer, and the collector reads. It outlives a crash of the
// program, and is never given back.
#pragma once

#include "tracer/inject/channel.h"

struct area {
    char *bytes;
    uint64_t size;
    uint32_t number;
    _Atomic uint64_t context; // that it is registered in, or 0
};

// Returns NULL on failure. It makes no CUDA call.
struct area *areas_create(struct traced_thread *thread, uint64_t size);

// Whether the GPU can write to it, at its host address.
bool area_register(struct area *area);

void areas_end_context(uint64_t context);
