// How often launches of graphs ran each kernel. It follows what each graph holds through one pass
// over the calls, so a launch costs the same whatever the size of its graph.
#pragma once

#include "schema/trace/trace.h"

// A zeroed struct is a new one.
struct graph_runs {
    struct map runs; // by kernel; whole only after graph_runs_finish()
    uint64_t launches;
    // Those of them for which kernels are missing from `runs`: under a condition, or in a graph
    // that was changed through a node that the trace cannot place.
    uint64_t incomplete;
    struct map processes; // the graphs of each
};

// Takes every call in order, nested ones too.
void graph_runs_add(struct graph_runs *runs, struct trace *trace, const struct call *call);

// Leaves only `runs->runs` to free.
void graph_runs_finish(struct graph_runs *runs);
