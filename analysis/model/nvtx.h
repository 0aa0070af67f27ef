// The NVTX ranges that were open at a moment.
#pragma once

#include "schema/trace/trace.h"

// Their names, outermost first, as "name" or "domain:name". They are those that the call's thread
// had pushed, and those that any thread of its process had started. A thread that runs PyTorch's
// backward pass for another is inside that one's ranges too.
string_list nvtx_open_ranges(struct trace *trace, const struct call *call, int64_t time);
