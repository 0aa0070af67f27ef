// Counts, times and bytes, from one pass over a trace's calls. Counts are of outermost calls.
#pragma once

#include "analysis/summary/distribution.h"
#include "analysis/summary/startup.h"
#include "schema/trace/trace.h"

// An API or a kernel.
struct tally {
    const char *name;
    uint64_t calls;
    uint64_t failed;
    uint64_t expected;               // among those, such as polls that were not ready
    uint64_t startup;                // the part of their time that was start-up
    struct distribution time;        // of the calls that returned
    struct distribution steady_time; // the same without start-up, and the calls that were only that
    // The rest are a kernel's.
    uint64_t captured;            // launches that went into a graph
    uint64_t runs;                // launches that succeeded and were not captured, and `graph_runs`
    uint64_t graph_runs;          // by launches of graphs
    struct distribution gpu_time; // of its runs, with --gpu-times
};
typedef VECTOR(struct tally) tally_list;

struct error_tally {
    const char *name; // of the code, or the rule's id
    int code;
    uint64_t unhandled, handled, routine;
};
typedef VECTOR(struct error_tally) error_list;

// Tallies are sorted by total time, longest first, and errors are in the order of the trace.
struct statistics {
    tally_list apis;
    tally_list kernels;
    error_list codes;
    error_list rules;
    uint64_t bytes[WORK_KINDS]; // of the copies and memsets that succeeded
    struct startup startup;
    uint64_t graph_launches, incomplete_graph_launches; // see graph_runs.h
};

// The id of the rule that explains a failed call.
typedef const char *rule_finder(struct trace *trace, const struct call *call);

// Process 0 means all.
struct statistics statistics_gather(struct trace *trace, int64_t process, rule_finder *rule_of);

// Puts the longest GPU time first, and then the longest `steady_time`.
void tallies_sort_by_steady_time(tally_list *tallies);
void statistics_free(struct statistics *statistics);
