// Finds where two runs first part.
//
// Threads interleave differently in every run, so each is compared with its counterpart. A pool
// hands the same work to different threads, so whole processes are compared too, and the alignment
// that holds longer counts. A framework that follows the GPU through host callbacks lets timing
// choose its waits, its buffers and what it captures, so there it comes down to each stream's work.
#pragma once

#include "analysis/diff/traits.h"

// A pair of outermost calls, one from each run. An id is 0 where that run has no more.
struct call_pair {
    int64_t calls[2];
};

struct alignment {
    enum grouping grouping;
    bool equal;
    int64_t agreeing; // how many compared calls come before the difference
    struct call_pair first;
    // Among the calls that agree: those whose kernel parameters do not, and the first of them.
    int64_t other_parameters;
    struct call_pair first_parameters;
    bool other_code;
};

struct alignment alignment_find(const struct run runs[2]);
