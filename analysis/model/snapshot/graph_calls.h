// Finds the calls that build the graphs and executables that a later call may still use.
#pragma once

#include "schema/trace/trace.h"

// Equal for the calls that begin and end a capture, given the stream that each names.
uint64_t capture_key(const struct call *call, uint64_t stream);

// Whether a driver call is captured, or is about a graph, an executable or a part of one.
bool call_concerns_graph(struct trace *trace, const struct call *call);

// Adds the calls that build graphs, of a process before a call. Of changes that override each
// other, only the last stays.
void graph_calls_add(struct trace *trace, int64_t process, int64_t before, id_list *kept);
