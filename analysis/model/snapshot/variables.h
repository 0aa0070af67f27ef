// Lists the variables that a module's kernels can change. The driver finds one by name, and has no
// call that gives the names, so they are read from the module's image.
#pragma once

#include "schema/trace/trace.h"

struct variables {
    VECTOR(char *) names;
    bool is_known; // the image could be read
    bool uses_heap;
};

// For the module that a call loaded. The result lasts as long as the process.
const struct variables *variables_of(struct trace *trace, const struct call *load);
