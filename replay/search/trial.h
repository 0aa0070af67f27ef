// One replay, in a fresh worker process: a fault ends a process's use of CUDA, and its addresses
// must be free.
#pragma once

#include "replay/job.h"

// Each worker gets another random layout, and most leave the recorded addresses free.
enum { TRIAL_ATTEMPTS = 16 };

// An outermost call that failed in the replay, with the code that the driver or the runtime gave.
struct met_failure {
    int64_t call;
    int code;
};

// A zeroed struct is an empty one.
struct outcome {
    struct progress progress;
    int signal;
    cJSON *findings;
    VECTOR(struct met_failure) met;
    struct met_failure fault; // also among `met`
    char *output;             // what a quiet worker printed
};

// Replaces the outcome. Ends the command if no replay can be made here.
void trial_run(struct trace *trace, const struct job *job, struct outcome *outcome);

// The same in two halves, for a search that talks to an observer meanwhile. It is up to that to
// judge the outcome, and the worker's exit status, which the second half returns.
struct trial {
    pid_t worker;
    int output;
    struct job job;
    struct exchange exchange;
};
struct trial trial_start(struct trace *trace, const struct job *job);
int trial_finish(struct trial *trial, int64_t time_limit, struct outcome *outcome);

int64_t trial_default_time_limit(struct trace *trace);

void outcome_free(struct outcome *outcome);

// The next finding from an observer, after `previous` unless that is NULL. NULL past the last.
const cJSON *outcome_finding(const struct outcome *outcome, const char *from,
                             const cJSON *previous);

#define EACH_FINDING(name, outcome, from)                                                          \
    for (const cJSON *(name) = NULL; ((name) = outcome_finding(outcome, from, name));)

// Why the current call cannot be replayed, or "".
const char *outcome_refusal(const struct outcome *outcome);

// The code with which a call failed in the replay, or 0.
int outcome_code(const struct outcome *outcome, int64_t call);

// The fault, or the failure that the recording lacks, at which a replay ended. Zeroed if none.
struct met_failure outcome_stop(const struct outcome *outcome, struct trace *trace);

// Ends the command if the worker crashed, timed out, or met a call that it cannot replay.
void outcome_require_finished(const struct outcome *outcome, struct trace *trace);
