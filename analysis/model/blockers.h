// The calls that will stop a replay, known from the trace alone.
#pragma once

#include "schema/trace/trace.h"

#define NO_SNAPSHOT_REASON "the calls before it were dropped for --max-size, with no snapshot"

#define NCCL_KERNELS "nccl*Kernel*"
#define NCCL_KERNEL_REASON                                                                         \
    "it is an NCCL kernel, which would wait for its peers. --collectives replaces those only for " \
    "a libnccl.so that it sees being called"

struct blocker {
    struct call call; // the first of its API, outermost
    const char *name; // of the call that cannot be replayed, which may be nested in it
    const char *reason;
};
typedef VECTOR(struct blocker) blocker_list;

// Looks at one process, or all if that is 0, and at the calls up to `until`, or all.
blocker_list blockers_find(struct trace *trace, int64_t process, int64_t until);
