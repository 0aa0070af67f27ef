// Calls as text for people.
#pragma once

#include "schema/trace/trace.h"

// "cuMemAlloc(dptr=0x7f00, bytesize=4)". With a limit, values are cut after that many items,
// addresses get their labels, and a launch reads like its source. With 0, all is as recorded.
void plain_add_call(struct text *text, struct trace *trace, const struct call *call, size_t limit);

// With its kernel, or else its sizes and flags alone. Addresses and outputs say little.
void plain_add_brief_call(struct text *text, struct trace *trace, const struct call *call);
