// Explains a program that waits, in a call or by polling, and gets no further.
#pragma once

#include "analysis/explain/diagnosis.h"
#include "analysis/model/threads.h"

// As diagnose_process(), but a thread that is stuck counts too, and comes before an error that its
// process went on from. No replay can show a hang, so what aims a replay does not ask this.
struct diagnosis diagnose_run(struct trace *trace, const struct failures *failures,
                              const struct thread_states *threads);

// Whether a call was in flight in a process that still ran, and is not known to have taken long.
bool hang_is_open_question(struct trace *trace, const struct call *call);

// Concludes for a call that never returned, if its process did not crash in it.
void hang_explain_call(struct diagnosis *diagnosis, struct trace *trace);
