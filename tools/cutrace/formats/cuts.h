// Says what a trace lacks of its start, and what its snapshots cost.
#pragma once

#include "schema/trace/trace.h"

// Over all processes.
struct dropped {
    int64_t calls, failures;
};
struct dropped cuts_dropped(struct trace *trace);

// The lines of `info`. They print nothing for a trace that has its start, and took no snapshot.
void cuts_print_process(struct trace *trace, int64_t process);
void cuts_print_cost(struct trace *trace);

// These are null for such a trace.
cJSON *cuts_json_process(struct trace *trace, int64_t process);
cJSON *cuts_json_cost(struct trace *trace);
