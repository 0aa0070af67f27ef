// Decides when the shadows of an allocation are looked at, and which call gets the changes.
#pragma once

#include "tracer/inject/memory/mapped.h"

// The caller takes the lock before the call's entry is sent, so that changes go to the first call
// that can need them, and this releases it. It adds the memory that stored pointers lead to.
// Returns whether the GPU may have written a shadowed range that the work only reads.
bool looks_before_work(struct traced_thread *thread, struct touches *touches, uint64_t stream);

// For a write that is known only once it has been queued.
void looks_note_write(struct traced_thread *thread, struct touch touch, uint64_t stream);

// After a blocking copy or memset.
void looks_take_in(struct traced_thread *thread, const struct touches *touches);

// A replay repeats this look before the call. So it leaves out memory with a use after `latest`,
// other than the call's own.
void looks_after_wait(struct traced_thread *thread, uint64_t latest);

void looks_before_free(struct traced_thread *thread, struct extent range);

// These run in host functions, for the call with that token.
void looks_before_callback(struct traced_thread *thread, uint64_t token, uint64_t stream);
void looks_after_callback(struct traced_thread *thread, uint64_t token, uint64_t stream);
void looks_after_host_nodes(struct traced_thread *thread, uint64_t token);

// Whether work on another stream may be what writes an address.
bool looks_other_stream_writes(uint64_t address, uint64_t stream);
