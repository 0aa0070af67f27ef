// Weighs what the trace holds against one suspect of a fault.
#pragma once

#include "analysis/explain/diagnosis.h"

// What the pointers of a driver's launch hold against it, for the fault that a driver call
// reported. With `spent`, it searches behind the parameters too, and adds how many pointers and
// nodes it met.
struct clue clue_against(struct trace *trace, const struct call *launch, const struct call *report,
                         size_t *spent);
