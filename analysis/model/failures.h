// Sorts a trace's failed calls into those that matter and those that do not.
#pragma once

#include "schema/trace/trace.h"

enum verdict {
    VERDICT_ROUTINE, // not-ready, a probe, an error at exit, or an echo of an earlier failure
    VERDICT_HANDLED, // a guess: the program cleared it or retried, and went on working
    VERDICT_UNHANDLED,
};

const char *verdict_name(enum verdict verdict);

enum { MOST_LISTED_FAILURES = 32 };

// The lists hold the first MOST_LISTED_FAILURES outermost calls of each kind.
struct failures {
    int64_t process;
    call_list unhandled;
    call_list handled;
    int64_t handled_count;
};

// Not-ready, an error at exit, a probe's answer, or a failure of NCCL's own that is no fault.
bool failure_is_expected(const struct call *call);

// For an outermost call that failed.
enum verdict failure_judge(struct trace *trace, const struct call *call);

// Whether a call that never returned was only cut off by the end of its recording.
bool failure_is_cut_off(struct trace *trace, const struct call *call);

// A call in flight counts as unhandled, after all others, unless it was cut off or its process
// ended well.
struct failures failures_survey(struct trace *trace, int64_t process);
void failures_free(struct failures *failures);

// The nested call whose failure an outermost call passed on, or else that call itself.
struct call failure_origin(struct trace *trace, const struct call *call);

// The process that failed first, or else the busiest. 0 if the trace has none.
int64_t failures_pick_process(struct trace *trace);

// The first call that reported a fault of the GPU.
bool failures_find_fault(struct trace *trace, int64_t process, struct call *call);
