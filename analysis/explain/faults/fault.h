// Explains a fault of the GPU, once a replay has shown which launch is guilty.
#pragma once

#include "analysis/explain/faults/measurement.h"
#include "analysis/explain/faults/race.h"

struct fault {
    int code;
    struct call launch;      // an outermost call
    int64_t graph_kernel;    // for a graph, the call that added the guilty kernel, or 0
    const char *assertion;   // as the driver printed it, or NULL
    const struct race *race; // if a wait ends it, or NULL
    const struct measurement *measurement; // or NULL, and the cause is then guessed from the trace
    size_t limits;                // a mark: the limits that were reached since then belong to it
    stored_list stored;           // the pointers that the replay found behind the parameters
    bool stored_in_part;          // it read only the start of some buffer
    const struct clue *unordered; // a free or an upload that may have met the launch, or NULL
    bool is_suspected;            // another launch may be the guilty one
};

struct diagnosis diagnose_fault(struct trace *trace, const struct fault *fault);
