// Calls as text for people.
#pragma once

#include "schema/trace/trace.h"

// "cuMemAlloc(dptr=0x7f00, bytesize=4)", with values cut after `limit` items unless that is 0.
void plain_add_call(struct text *text, struct trace *trace, const struct call *call, size_t limit);

// With its kernel, or else its sizes and flags alone. Addresses and outputs say little.
void plain_add_brief_call(struct text *text, struct trace *trace, const struct call *call);
