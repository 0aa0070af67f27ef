// The collectives of a distributed job, gathered from its traces one at a time, and arranged so
// that those which NCCL pairs lie side by side. No clock is compared.
#pragma once

#include "schema/trace/trace.h"

// A process that takes part.
struct rank {
    char *path; // of its trace
    int64_t process;
    struct job_rank place;
    bool has_communicator;
    bool is_whole; // its trace has all its calls, from start to end
    bool ended_well;
    uint64_t ending;            // equal for ranks that ended in the same way
    int64_t failure;            // the failed call that stopped it, or 0
    struct collective waits_in; // its first that did not finish, if that has a call
    int64_t waited;             // with none finishing, when its trace ends
    struct map lines;           // that its collectives came from
};

// What many collectives have in common.
struct form {
    struct collective collective; // its kind, state, result, count, type, reduction and root
    uint64_t line;                // a hash, or 0 if no line can be compared
};

struct entry {
    int64_t call, end;
    const struct form *form;
};

// One member's part of a series, without gaps.
struct run {
    int64_t first; // its sequence number
    VECTOR(struct entry) entries;
};

// A rank in one communicator.
struct member {
    struct rank *rank;
    struct communicator communicator;
    int number; // by which the user knows it: its rank in the job, if it is alone in its process
    struct map runs; // by series
};
typedef VECTOR(struct member *) member_list;

// A communicator across its ranks.
struct group {
    uint64_t key;
    int size;
    member_list members;
    struct map by_rank;
    struct map series; // of any member
};

// A zeroed struct is an empty one.
struct job_ranks {
    VECTOR(struct rank *) ranks;
    member_list members;
    struct map forms;
    // job_match() sets these.
    VECTOR(struct group *) groups;
    int size;
    id_list absent;  // the ranks that no trace has
    id_list doubled; // and those that several have, of which the first counts
};

void job_add(struct job_ranks *job, struct trace *trace);
void job_match(struct job_ranks *job);
void job_free(struct job_ranks *job);

// NULL if the member's trace lacks it.
const struct entry *member_entry(const struct member *member, uint64_t series, int64_t sequence);

// The sequence number of its last one, or 0.
int64_t member_last(const struct member *member, uint64_t series);

// Whether a collective kept its rank waiting: it did not finish, or failed for want of a peer.
bool collective_waits(const struct collective *collective);
