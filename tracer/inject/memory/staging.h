// Gets the data of an asynchronous copy from its other side, so that host memory is never read at a
// moment when the program may have reused it. A second copy follows in the same stream, into an
// area that the collector reads once the call's mark is set.
#pragma once

#include "tracer/inject/payloads.h"

// `range` is the host side. If that `may_read`, an upload's start is also kept as it is now.
// Returns false if there is no room, or the driver refuses.
bool staging_add(struct traced_thread *thread, const struct host_range *range,
                 const struct transfer_side *other, uint64_t stream, bool may_read);

// The same for what the collective with that token delivers into device memory.
bool staging_add_delivery(struct traced_thread *thread, uint64_t token, uint64_t address,
                          uint64_t size, uint64_t stream);
