// The work that an allocation was given, and what a replay must wait for before it repeats what the
// host did to it. All of this needs the lock of mapped.h.
#pragma once

#include "tracer/inject/memory/mapped.h"

#define EACH_USE(use, allocation)                                                                  \
    for (struct use * (use) = (allocation)->uses;                                                  \
         (use) && (use) < (allocation)->uses + (allocation)->use_count; (use)++)

void uses_add(struct allocation *allocation, struct use use);

// Asks which uses have finished, and forgets those that later ones stand for.
enum activity uses_update(struct allocation *allocation);

// Of a write that has finished, and is not settled.
bool uses_have_news(const struct allocation *allocation);

// Makes the thread's open call wait for them in a replay. Results need their writers named again.
void uses_await(struct traced_thread *thread, struct allocation *allocation, bool for_results);
