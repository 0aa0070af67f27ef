// Puts the traces of a job on one clock. The ranks of a collective finish it at about one moment,
// whatever their hosts' clocks say.
#pragma once

#include "analysis/ranks/job.h"

struct clock {
    const char *path; // of a trace
    int64_t started;  // its recording, by its host's clock
    int64_t offset;   // to add to its times, which is never below 0
    bool is_placed;
};

// Sets the offsets. Returns how many traces had to be placed by their hosts' clocks.
size_t clocks_align(const struct job_ranks *job, struct clock *clocks, size_t count);
