// Sends host data: the bytes of what the GPU reads, and the hash of what it writes.
#pragma once

#include "schema/api/transfer.h"
#include "tracer/inject/channel.h"

struct host_range {
    enum payload_role role;
    struct region region;
    bool careful; // it may not be readable, and the payload then ends where it stops being so
};

// With `keep_data` false, uploads are hashed like readbacks. Module images are always kept.
void payloads_start(bool keep_data);
bool payloads_are_stored(enum payload_role role);

// A chunk's bytes are sent once. After this they are sent again, as earlier calls may be dropped.
void payloads_forget_chunks(void);

// The payload belongs to the call with that token, or with 0 to the thread's open call.
void payload_send(struct traced_thread *thread, const struct host_range *range, uint64_t token);

// The same for a copy that the tracer has made of the memory at `address`.
void payload_send_copy(struct traced_thread *thread, enum payload_role role, uint64_t address,
                       const void *copy, uint64_t size, uint64_t token);
