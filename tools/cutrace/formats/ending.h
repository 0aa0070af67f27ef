// What can be said of a run in whose trace no failure was found.
#pragma once

#include "analysis/model/failures.h"

// Whether the trace holds enough for that to mean that nothing failed.
bool ending_is_known(struct trace *trace);

// Whether the program also ended with 0.
bool ending_is_clean(struct trace *trace);

// One sentence, which the caller frees.
char *ending_describe(struct trace *trace, const struct failures *failures);
