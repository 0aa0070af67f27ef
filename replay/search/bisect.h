// Finds by replay the first call after which a failure exists.
#pragma once

#include "analysis/explain/diagnosis.h"
#include "replay/search/search.h"

struct bisection {
    struct diagnosis diagnosis; // has no kind if no replay failed that way
    int64_t passing;            // the prefix that ends here passed; 0 is the empty one
    int other_code;             // or it ended at another failure, with this code
    int failed_runs, runs;      // of the failing prefix, which gives the rate of a flaky fault
    int64_t failing;            // the shortest that failed
    int64_t rival;              // a call before which a wait ends the fault, or 0
    experiment_list log;        // of the changes that were tried on a fault
};

// Aims the search at the failure that explain names. Returns false if there is none, or if no
// replay can show it. `unproven` then gets its explanation.
bool bisect_aim_at_failure(struct search *search, struct diagnosis *unproven);

// Aims it at the first call with a result, and returns how many calls with it were passed over.
int64_t bisect_aim_at_code(struct search *search, int code, bool include_handled);

void bisect_run(struct search *search, struct bisection *result);
void bisection_free(struct bisection *bisection);
