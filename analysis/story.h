// What happened to the buffer that an explanation is about.
#pragma once

#include "analysis/diagnosis.h"

enum { MOST_USES = 8, STORY_CALLS_SEARCHED = 100000 };

enum episode_kind {
    EPISODE_ALLOCATED,
    EPISODE_LOOKED_UP, // a global, which its module allocated
    EPISODE_WRITTEN,
    EPISODE_READ,
    EPISODE_PASSED, // to a kernel, which may have done either
    EPISODE_FREED,
    EPISODE_FAILED,
};

struct episode {
    enum episode_kind kind;
    struct call call; // an outermost one
    uint64_t offset;  // in the buffer
    uint64_t size;    // 0 if only a pointer is known
    uint64_t times;   // how often in a row the same line did the same, up to this call
};

struct story {
    struct object buffer;            // its id is 0 if no buffer is involved
    VECTOR(struct episode) episodes; // in order, with the latest MOST_USES uses
    bool shortened;                  // there may have been earlier uses
};

// The caller frees the episodes.
struct story story_tell(struct trace *trace, const struct diagnosis *diagnosis);
