// What a collective means to a replay, and to an explanation.
#pragma once

#include "base/text.h"
#include "schema/api/transfer.h"
#include "schema/trace/trace.h"

// False for any other call.
bool collective_of(struct trace *trace, const struct call *call, struct collective *collective);

// Whether the trace has data that it delivered. A replay issues no other.
bool collective_has_delivery(struct trace *trace, const struct collective *collective);

// Why no replay can go past it, or NULL.
const char *collective_obstacle(struct trace *trace, const struct collective *collective);

// The memory of this rank that goes into it.
struct transfer_side collective_input(struct trace *trace, const struct collective *collective);

// The rank in its communicator whose value it put at an address, or -1 if it combined those of all.
// For this rank's own value, sets `source` to where that lay.
int collective_sender(struct trace *trace, const struct collective *collective, uint64_t address,
                      uint64_t *source);

// As in "ncclReduce(512 float32, sum, root 0)".
void collective_describe(struct text *text, const struct collective *collective);

// The same in all ranks of a communicator, if each saw it being made.
uint64_t communicator_key(const struct communicator *communicator);
