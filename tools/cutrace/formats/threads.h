// The picture of a hang: where each thread stands, and the work that it waits for.
#pragma once

#include "analysis/model/threads.h"

// The threads of a process, or of all for 0, if the run may have hung: it has not ended, it was
// stopped from outside, or a thread still waited when it failed. Otherwise the list is empty.
struct thread_states threads_to_show(struct trace *trace, int64_t process);

// `name` tells the trace from others, or is NULL. `whole` gives whole stacks.
void threads_print(FILE *stream, struct trace *trace, const struct thread_states *states,
                   const char *name, bool whole);

// Adds an element for each thread to a list.
void threads_add_json(cJSON *list, struct trace *trace, const struct thread_states *states,
                      bool whole);
