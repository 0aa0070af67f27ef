// What became of a launch or a copy, where its arguments do not say. These take a driver call, or
// the runtime call that it is nested in.
#pragma once

#include "schema/trace/trace.h"

// Most traces have none, which saves queries for each of their launches.
bool work_has_captures(struct trace *trace);

// The graph that its work went into, or 0 if that ran at once. NCCL's own work counts too.
uint64_t work_captured_into(struct trace *trace, const struct call *call);

// The direction of a copy, or WORK_MEMSET. Managed memory counts as the device's. Returns false for
// other calls, and for a copy by address that failed, moved nothing, or whose memory is not known.
bool work_direction(struct trace *trace, const struct call *call, enum work_kind *direction);
