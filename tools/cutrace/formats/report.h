// One HTML page about a trace, which needs no network and no other file.
#pragma once

#include "analysis/explain/diagnosis.h"
#include "analysis/model/threads.h"

struct report {
    FILE *stream;
    struct trace *trace;
    int64_t process; // or 0 for all
    const struct failures *failures;
    const struct thread_states *threads;
    const struct diagnosis *diagnosis; // of the failure, or of one of the findings
    const diagnosis_list *findings;
    const char *checked; // what the checks covered, or NULL if they did not run
};

void report_write(const struct report *report);

// Its sections that have files of their own.
void report_write_buffer(const struct report *report);
void report_write_times(const struct report *report);
void report_write_memory(const struct report *report);
void report_write_calls(const struct report *report);
