// Finds the calls that built a graph.
#pragma once

#include "schema/trace/trace.h"

// The graph that a call's work went into, or 0 if it ran at once.
uint64_t graph_capturing(struct trace *trace, const struct call *call);

// Whether the work of an outermost call went into one.
bool graph_captures(struct trace *trace, const struct call *call);

// The driver calls that the capture of `call` took in, from its beginning up to `last`.
call_list graph_capture_calls(struct trace *trace, const struct call *call, uint64_t graph,
                              int64_t last);

// The captured calls, added nodes and updates that made up a graph when a driver call launched it.
call_list graph_contents(struct trace *trace, const struct call *launch);
