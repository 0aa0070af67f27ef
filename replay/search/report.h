// What the replay command tells of a replay: its verdict, and what lies behind the first
// difference.
#pragma once

#include "replay/search/verdict.h"

struct replay_report {
    struct trace *trace;
    const struct job *job;
    const struct outcome *outcome;
    struct readbacks readbacks;
    struct replay_verdict verdict;
    // For the first readback that differs.
    struct call readback;
    call_list writers;
    struct agreement agreement;
};

// It keeps the pointers, and may replay again. `edited` is as for replay_judge().
struct replay_report replay_report_make(struct trace *trace, const struct job *job,
                                        const id_list *edited, const struct outcome *outcome);
void replay_report_print(const struct replay_report *report);
void replay_report_free(struct replay_report *report);
