// Groups the ranks that did the same at a collective, and tells whose mistake it was.
#pragma once

#include "analysis/ranks/divergence.h"
#include "base/text.h"

enum conduct {
    CONDUCT_ISSUED,
    CONDUCT_WAITED,
    CONDUCT_REJECTED,
    CONDUCT_FAILED,           // at a CUDA call, whether it came to the collective or not
    CONDUCT_MISSING,          // and waits for nothing
    CONDUCT_WAITED_ELSEWHERE, // and so is missing
};

struct side {
    enum conduct conduct;
    id_list numbers;
    struct attendance example; // the first of them
    bool is_blamed;
};

// The blamed ones come first.
struct sides {
    VECTOR(struct side) list;
    int absent; // how many ranks of the collective are in no trace
};

struct sides sides_gather(const struct job_ranks *job, const struct divergence *at);
void sides_free(struct sides *sides);

// As in "rank 3" or "ranks 0-2, 5", for a sorted list.
void ranks_add_list(struct text *text, const id_list *numbers);
