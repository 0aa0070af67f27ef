// What the tracer knows about a kernel. It asks the driver once per thread and handle.
#pragma once

#include "tracer/inject/channel.h"

struct kernel {
    uint64_t handle;
    bool is_function; // a CUfunction; most launches pass a CUkernel in its place
    uint64_t key;     // names it to the collector
    bool is_partial;  // the driver failed to list its parameters, and is asked again
    uint32_t count;
    uint32_t sizes[]; // of its parameters
};

// Returns NULL if the driver does not know the handle. The result lasts until the next call.
const struct kernel *kernels_find(struct traced_thread *thread, uint64_t handle);

// To be called when handles may have ended, as the driver reuses their values.
void kernels_forget(void);

// Finds the one buffer of parameters in a launch's `extra` list.
bool kernels_extra_buffer(uint64_t extra, uint64_t *buffer, uint64_t *size);
