// Replays to a call, and writes a trace that starts there.
#pragma once

#include "replay/search/trial.h"

struct trim {
    int64_t process;
    int64_t from;              // a safe call
    int64_t last;              // or 0 for the end
    const struct map *objects; // the only memory that matters, with all that it points to, or NULL
    const char *output;        // it must not exist
    int64_t time_limit;

    uint64_t bytes;     // of the snapshot
    int64_t difference; // the first call before it that had other results or data, or 0
    char *error;        // in writing the output
};

// Returns whether it has written the trace. If not, and there is no error, the outcome says why.
bool trim_run(struct trace *trace, struct trim *trim, struct outcome *outcome);
