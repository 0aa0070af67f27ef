// Where a recording's fault can have come from, so that a replay's is not taken for it on its code
// alone. Work that a successful wait of the recording saw finished did not fault there.
#pragma once

#include "replay/search/trial.h"

// A zeroed struct stands for a recording with no fault.
struct recorded_fault {
    struct call report; // the first outermost call that returned it
    int64_t origin;     // the call, nested or not, that did
    id_list suspects;   // the outermost calls whose work was pending then, sorted
    bool is_whole;      // no earlier work can have been
};

struct recorded_fault recorded_fault_find(struct trace *trace, int64_t process);
void recorded_fault_free(struct recorded_fault *fault);

// Whether the work of an outermost call is known to have finished before the fault.
bool recorded_fault_clears(struct trace *trace, const struct recorded_fault *fault, int64_t work);

// Whether a fault that a replay met can be this one. `is_alone` tells that waits came before and
// after the call at which it was met, so that it came from that call's work.
bool recorded_fault_matches(struct trace *trace, const struct recorded_fault *fault,
                            struct met_failure met, bool is_alone);

// Whether a fault that matches may also have come from a launch that is cleared.
bool recorded_fault_is_in_doubt(struct trace *trace, const struct recorded_fault *fault,
                                struct met_failure met);
