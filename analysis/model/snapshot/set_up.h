// The calls that a trace must keep when it is cut: they make the objects that are still alive, and
// bring those into the state that later calls find.
#pragma once

#include "schema/trace/trace.h"

struct set_up {
    struct cut cut; // but for its time, and whether it has a snapshot
    id_list calls;  // sorted
    size_t outermost;
    struct map graph_memory; // the objects that the kept graphs were given
};

// No call of the process may span `before`.
struct set_up set_up_find(struct trace *trace, int64_t process, int64_t before);
void set_up_free(struct set_up *set_up);
