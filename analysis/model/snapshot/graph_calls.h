// Finds the calls that build the graphs and executables that a later call may still use.
#pragma once

#include "schema/trace/trace.h"

// Whether a driver call is captured, or is about a graph, an executable or a part of one.
bool call_concerns_graph(struct trace *trace, const struct call *call);

// Adds them, of a process before a call. Of changes that override each other, only the last stays.
void graph_calls_add(struct trace *trace, int64_t process, int64_t before, id_list *kept);
