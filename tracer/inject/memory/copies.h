// Records the host side of copies.
#pragma once

#include "tracer/inject/payloads.h"

enum residence { ON_DEVICE, PAGEABLE, PINNED, MANAGED };

// Asks the driver, which goes by the address and not by what the call declares.
enum residence copies_residence(const struct transfer_side *side);

enum copy_timing {
    COPY_IS_OVER,
    COPY_IS_QUEUED, // if its host side is pinned or managed
    COPY_IS_QUEUED_EVEN_IF_PAGEABLE,
};

// The source of an upload, or the target of a readback. Returns where that side lies.
enum residence copies_record_side(struct traced_thread *thread, enum payload_role role,
                                  const struct transfer_side *side,
                                  const struct transfer_side *other, uint64_t stream,
                                  enum copy_timing timing);

// Keeps what can be read of a failed copy's source, for a replay that corrects the copy.
void copies_record_failed(struct traced_thread *thread, const struct roles *roles);
