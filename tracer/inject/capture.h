// Copies what a call's pointers point at, as the segments of tracer/protocol.h.
#pragma once

#include "tracer/inject/kernels.h"

enum capture_moment {
    CAPTURE_ENTRY,   // exchanged fields alone
    CAPTURE_SUCCESS, // inputs, and the outputs that the call stored
    CAPTURE_FAILURE, // inputs alone
};

// Returns how many bytes of the buffer were used. What does not fit, or cannot be read, is marked
// as unread. For work that was accepted, this makes no system call.
size_t capture_segments(char *buffer, size_t capacity, const struct api *api,
                        const void *parameters, const struct kernel *kernel,
                        enum capture_moment moment);
