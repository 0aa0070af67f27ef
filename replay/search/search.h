// What bisect and reduce share: a failure to look for, and trials that say whether it is there.
#pragma once

#include "analysis/model/accesses.h"
#include "replay/search/recorded_fault.h"

struct experiment {
    char *change;
    int code; // as the call returned it
};
typedef VECTOR(struct experiment) experiment_list;

void experiment_list_free(experiment_list *log);

struct search {
    struct trace *trace;
    int64_t process;
    int64_t time_limit;       // of one trial
    int code;                 // the failure sought
    int64_t call;             // where the recording has it; 0 if a new failure at any call will do
    int repeats;              // how many trials must pass before a job counts as passing
    string_list replacements; // of kernels, in every trial
    // The recording's, if it has the code sought. A fault that comes from other work is another
    // one, unless the code is all that was asked for.
    struct recorded_fault fault;
    bool takes_any_work;
    int trials;
    bool has_finished;      // any trial
    bool has_retried;       // one whose time ran out after that, which a search does once
    int64_t lacking_upload; // the first call that a trial gave zeros for data, or 0
    // Another failure at which the last trial ended, so that it neither failed nor passed.
    struct met_failure obstacle;
    struct met_failure first_obstacle; // of any trial
    struct outcome outcome;            // of the last trial
    void (*report)(const struct search *search, const struct job *job, bool failed); // or NULL
};

void search_free(struct search *search);

// Runs one trial. Returns the outermost call at which the failure sought appeared, or 0.
int64_t search_try(struct search *search, struct job job);

// The same, repeated while it passes, as often as a flaky fault needs.
int64_t search_test(struct search *search, struct job job);

// The members of a job that waits for the GPU before a launch, and looks at what it is passed.
#define WITH_BARRIER(launch)                                                                       \
    .requests = &(struct request){.observer = "barrier", .call = (launch)}, .request_count = 1,    \
    .note = "waiting before it"

// What the last trial's barrier found. Sets `partial` if it read only the start of some buffer.
stored_list search_stored_pointers(const struct search *search, bool *partial);
