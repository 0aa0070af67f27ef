// The failure that bisect and reduce look for, and the options that choose it.
#pragma once

#include "replay/search/bisect.h"
#include "tools/cutrace/commands/command.h"

struct target {
    const char *error;
    bool include_handled;
    int64_t process;
    int64_t repeat;
    int64_t trial_time_limit;
    string_list replacements;
    int64_t passed_over; // handled failures with that error
};

#define TARGET_OPTIONS(target)                                                                     \
    {"error",          'e',    OPTION_TEXT,                                                        \
     &(target)->error, "NAME", "look for the first call with that result"},                        \
        {"include-handled",          0,    OPTION_FLAG,                                            \
         &(target)->include_handled, NULL, "with --error, count handled failures too"},            \
        {"repeat", 0, OPTION_NUMBER, &(target)->repeat, "N", "trust a pass only after N trials"},  \
        {"trial-time-limit",          0,         OPTION_SECONDS,                                   \
         &(target)->trial_time_limit, "SECONDS", "give up on a trial after that long"},            \
        PROCESS_OPTION(&(target)->process)

// Bisects, showing progress. If there is no such failure, says why and returns false; after trials,
// the bisection has that as its message, and no kind. For a failure that no replay can show, it
// returns false too, and leaves the explanation in the bisection.
bool target_bisect(struct target *target, struct trace *trace, struct search *search,
                   struct bisection *bisection);
