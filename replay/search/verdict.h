// What a whole replay shows, when its outcome is held against the recording.
#pragma once

#include "analysis/explain/diagnosis.h"
#include "replay/search/readbacks.h"

// The requests that a replay needs for a verdict.
enum { VERDICT_REQUESTS = 2 };
extern const struct request verdict_requests[VERDICT_REQUESTS];

enum match {
    MATCH_REPRODUCED,   // the recorded failure came again, at the same place
    MATCH_EXACT,        // all results and all readbacks are equal
    MATCH_RESULTS_ONLY, // all results are, and there are no readbacks, or no data to make them from
    MATCH_PARTIAL,      // no difference, but not all could be issued or compared
    MATCH_DIFFERS,
};

const char *match_name(enum match match);

struct replay_verdict {
    enum match match;
    struct call failure; // as the replay met it, with its code; the id is 0 if there was none
    bool reproduced;     // the recording has that failure too
    // The replay's fault has the recorded code, but came from work that the recording saw finish.
    bool is_other_work;
    struct call absent_fault; // the recording's report of a fault that the replay lacks, or zeroed
    int64_t later_failure;    // a recorded one beyond the job's end, or 0
    note_list gaps;           // each reads on from "not compared: "
    bool may_hide_failure;    // one of them does, so that the lack of a failure proves nothing
};

// `edited` has the call of each of the job's edits. It may replay again to tell two faults apart.
struct replay_verdict replay_judge(struct trace *trace, const struct job *job,
                                   const id_list *edited, const struct outcome *outcome);
void replay_verdict_free(struct replay_verdict *verdict);
