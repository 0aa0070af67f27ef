// Memory that a process took from another process or API: by IPC, from a shared pool, or from
// graphics. The trace has its address, and mostly neither its size nor its end, so the memory model
// holds no object for it.
#pragma once

#include "schema/trace/trace.h"

// Whether an address may lie in such memory at a call. Nothing can be said against such an address.
bool imports_may_hold(struct trace *trace, const struct call *at, uint64_t address);
