// A launch as its source would have it: "gather_row<<<1, 256>>>(alloc#125, alloc#119+4, 683)".
#pragma once

#include "schema/trace/trace.h"

// For a launch or a kernel node, outermost or not. Unless `limit` is 0, a long name loses its
// templates, and a struct shows only that many pointers. Returns false, and adds nothing, for other
// calls and for an unknown kernel.
bool plain_add_launch(struct text *text, struct trace *trace, const struct call *call,
                      size_t limit);

// The name that it gives a kernel when there is a limit.
const char *plain_short_kernel_name(struct trace *trace, int64_t kernel);
