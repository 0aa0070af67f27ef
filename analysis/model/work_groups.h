// Sums up many calls that gave the GPU work, by kernel and line.
#pragma once

#include "base/text.h"
#include "schema/trace/trace.h"

// The calls of one API from one line, with one kernel or graph.
struct work_group {
    struct call first, last; // driver calls
    size_t count;
};

// A zeroed struct is an empty one.
struct work_groups {
    VECTOR(struct work_group) list; // in the order in which they were met
    struct map positions;           // in that list, plus one
};

// Returns the position of the call's group.
size_t work_groups_add(struct work_groups *groups, struct trace *trace, const struct call *call);
void work_groups_free(struct work_groups *groups);

// One call for each kernel of the graph that a driver call launches.
call_list work_graph_kernels(struct trace *trace, const struct call *launch);

// For a driver call: "gather_row", "a graph of clear, place", "a host callback", or its API.
void work_add_name(struct text *text, struct trace *trace, const struct call *call);
