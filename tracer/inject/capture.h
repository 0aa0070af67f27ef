// Copies what a call's pointers point at, as the segments of tracer/protocol.h.
#pragma once

#include "tracer/inject/kernels.h"

enum capture_moment {
    CAPTURE_ENTRY,   // exchanged fields alone
    CAPTURE_SUCCESS, // the driver has just read the inputs, so they are safe to read
    CAPTURE_FAILURE, // inputs alone, with care
};

// Returns how many bytes of the buffer were used. What does not fit is marked as unread.
size_t capture_segments(char *buffer, size_t capacity, const struct api *api,
                        const void *parameters, const struct kernel *kernel,
                        enum capture_moment moment);
