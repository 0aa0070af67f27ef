// Dependencies between calls: what else a trace must keep, for a call to mean what it did.
#pragma once

#include "analysis/model/accesses.h"

struct slicer;

enum slicing {
    SLICE_CALLS,
    SLICE_WITH_PIECES, // of the trace's snapshot, which are among the calls by their keys
    SLICE_SET_UP,      // for the calls before a cut: no data, no work, and no part of a graph
};

// No call after `last` is ever chosen.
struct slicer *slicer_create(struct trace *trace, int64_t process, int64_t last,
                             enum slicing slicing);
void slicer_free(struct slicer *slicer);

// The runtime does its set-up inside whichever call comes first. Such a nested call is no part of
// what its parent does.
bool call_is_set_up(const struct call *outer, const struct call *inner);

// The given calls with all that they need, sorted. Set-up comes without its parent.
id_list slice_close(struct slicer *slicer, const id_list *calls);

// The outermost calls that may have had an effect on the given ones: those that wrote memory that
// they may touch, and those that order work or change settings. With `everything`, all that have
// any effect.
id_list slice_influences(struct slicer *slicer, const id_list *calls, bool everything);

// Adds the ids of the memory and the arrays that a call may read or write.
void slice_add_memory(struct slicer *slicer, int64_t call, struct map *memory);

// The number of calls that would be outermost in a trace of these.
size_t slice_count_outermost(struct trace *trace, const id_list *calls);
