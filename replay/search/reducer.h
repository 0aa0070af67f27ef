// What the files of reduce share.
#pragma once

#include "analysis/model/slice.h"
#include "replay/search/reduce.h"

struct reducer {
    struct search *search;
    const struct bisection *bisection;
    struct reduction *reduction;
    struct slicer *slicer;
    int64_t last;
    id_list pinned;     // the failure and the calls that its explanation blames
    stored_list stored; // the pointers behind a guilty launch's parameters
    char *target;       // of the output, which may be a link
    char *draft;        // where a candidate is written before it replaces the output
    bool is_misaligned; // which a wild access may be too, but not in place of this
    bool has_snapshot;  // a fresh one, so that the inputs need no comparing
    bool has_output;
};

bool reducer_must_stop(struct reducer *reducer);

// Tries the pinned calls with these units, less those in [skip, skip + skipped).
bool reducer_attempt(struct reducer *reducer, const id_list *units, size_t skip, size_t skipped);
void reducer_minimize(struct reducer *reducer, id_list *units);

// Puts a snapshot in place of all work before a call, and searches among the units after it.
bool reducer_attempt_from(struct reducer *reducer, int64_t id, const id_list *units);
int64_t reducer_first_pinned_work(const struct reducer *reducer);
