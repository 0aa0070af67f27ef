// The only sign that the host wrote a managed page is that it holds the page. That sign goes when
// the GPU takes the page, so this foresees which pages a call may move.
#pragma once

#include "tracer/inject/memory/mapped.h"

// Adds the ranges of a prefetch. Its pointers may be bad.
void managed_find_prefetched(struct traced_thread *thread, const struct api *api,
                             const void *parameters, struct touches *found);

// The driver packs small allocations into blocks, and may move any page of a block that work
// touches. A struct with the first field set is at the start.
struct neighbours {
    const struct touches *touches;
    size_t next_touch;
    struct extent blocks;
    size_t position;
};

// Gives the managed allocations in the blocks of the touched ones, some perhaps twice, and then
// NULL. It needs the lock.
struct allocation *managed_next_neighbour(struct neighbours *neighbours);

// The thread waits a short while for work on managed memory, so that it writes no page under it.
void managed_let_finish(const struct touches *touches, uint64_t token);
