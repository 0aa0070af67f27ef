// The order of work on the GPU: must an earlier call's work have finished by a given moment?
//
// It follows streams, the legacy stream's ties to blocking ones, events, contexts, host callbacks,
// and the waits that api.txt describes. What it cannot prove to have finished is pending.
#pragma once

#include "schema/trace/trace.h"

enum { ORDER_CALLS_SEARCHED = 200000 };

struct order;

// These start a walk back from a driver call: from when the host made it, or from when its work
// began on the GPU.
struct order *order_at_call(struct trace *trace, const struct call *call);
struct order *order_at_work(struct trace *trace, const struct call *call);

// This walk gives only what a driver call with that target has to wait for, and follows events to
// other streams. It also gives host callbacks and the waits of streams.
struct order *order_at_wait(struct trace *trace, const struct call *call, enum wait_target target);

// Makes the walk end with that call.
void order_stop_at(struct order *order, int64_t call);

// The next launch, copy or memset that may still have been pending, latest first.
bool order_next_pending(struct order *order, struct call *call);

// Returns false if the walk stopped at ORDER_CALLS_SEARCHED, and reports that limit.
bool order_end(struct order *order);

// Tells the kind of the live memory at an address, or OBJECT_NONE for pageable memory.
struct memory_kinds {
    enum object_kind (*at)(const void *context, uint64_t address);
    const void *context;
};

// What has finished when a call with these arguments has succeeded.
enum wait_target order_wait_of(const struct api *api, const struct roles *roles,
                               struct memory_kinds kinds);

// The same for a recorded call, whether or not it returned.
enum wait_target order_recorded_wait(struct trace *trace, const struct call *call);
