// Runs a trial that watches a launch, and reads what it saw.
#pragma once

#include "analysis/explain/faults/assertion.h"
#include "replay/search/faults/trials.h"

struct watch_options {
    uint64_t focus[3];      // the thread block whose loads are kept
    uint64_t target;        // an address whose writer is sought
    uint64_t stack, shared; // larger sizes to try
    bool unpatched;         // only wait before the launch, and try those sizes
    const char *note;
};

// Replaces the sighting. If the launch could not be watched, that is reported as a limit.
enum trial_result watch_run(struct search *search, const struct work *work,
                            const struct watch_options *options, struct sighting *sighting);

// The same, and again if the thread that matters is in another thread block than the focus.
enum trial_result watch_run_focused(struct search *search, const struct work *work,
                                    struct watch_options options, struct sighting *sighting);
