// The changes that --set makes to calls' arguments. A bad one ends the command.
#pragma once

#include "base/map.h"
#include "schema/trace/trace.h"

// A zeroed struct has none.
struct edits {
    struct map arguments; // by call
};

// Checks "N.ARG=VALUE" against the trace, applies it, and returns the call. Spaces around the parts
// do not count, nor does the letter case of names.
struct call edits_add(struct edits *edits, struct trace *trace, const char *edit);

// Makes a call an edited one, and returns its arguments to change.
cJSON *edits_open(struct edits *edits, struct trace *trace, const struct call *call);
void edits_free(struct edits *edits);

// A call's arguments with its edits applied, or NULL if it has none. `edits` may be NULL.
const cJSON *edits_find(const struct edits *edits, int64_t call);
