// Finds the first collective at which the ranks of a job parted.
#pragma once

#include "analysis/ranks/job.h"

// A rank that has waited for less may only be ahead of the others.
#define LONG_WAIT (2 * SECOND)

// At the start of a series that no rank is known to miss, NCCL may still be connecting them.
#define LONG_START (30 * SECOND)

// In the order in which one explains the others.
enum divergence_kind {
    DIVERGENCE_ARGUMENTS, // the ranks made different operations, counts, types or roots
    DIVERGENCE_LINES,     // they came from different lines
    DIVERGENCE_REJECTED,  // NCCL refused a rank's call
    DIVERGENCE_FAILURE,   // a rank failed before it, or while it was pending
    DIVERGENCE_MISSING,   // a rank never came to it, and waits for nothing
    DIVERGENCE_ABSENT,    // it did not finish, and some of its ranks are in no trace
    DIVERGENCE_DEADLOCK,  // the ranks that are missing wait elsewhere
    DIVERGENCE_STUCK,     // all ranks issued it, and it did not finish
};

// A zeroed struct is none.
struct divergence {
    const struct group *group;
    uint64_t series;
    int64_t sequence;
    enum divergence_kind kind;
    bool is_certain; // otherwise a healthy job may show the same
};

struct comparison {
    struct divergence first;
    struct divergence outcome; // where ranks that came from different lines stopped, if they did
    uint64_t matched;          // collectives that several traces have
    bool mixes_graphs;         // a rank captured what another issued, which ends the comparison
};

struct comparison divergence_find(const struct job_ranks *job);

// A rank's part in one collective.
struct attendance {
    struct rank *rank;
    int number;
    const struct member *member; // NULL if it never made the communicator
    const struct entry *entry;   // NULL if it is missing
};
typedef VECTOR(struct attendance) attendance_list;

// Leaves out the ranks whose traces have dropped it. Returns how many are in no trace.
int divergence_attendance(const struct job_ranks *job, const struct divergence *at,
                          attendance_list *list);

bool forms_agree(const struct form *a, const struct form *b); // but for the line and the state
