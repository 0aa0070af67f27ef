// What a whole replay shows, when its outcome is held against the recording.
#pragma once

#include "analysis/explain/diagnosis.h"
#include "replay/search/trial.h"

// The request that a replay needs for these.
extern const struct request compare_readbacks;

struct readbacks {
    int64_t equal, different, unchecked;
    int64_t first_call; // that differs, or 0
    uint64_t first_address;
    struct digest first_digest;
};

struct readbacks replay_readbacks(const struct outcome *outcome);

struct replay_verdict {
    bool matched;
    struct call failure; // as the replay met it, with its code; the id is 0 if there was none
    bool reproduced;     // the recording has that failure too
};

struct replay_verdict replay_judge(struct trace *trace, const struct job *job,
                                   const struct outcome *outcome);

enum readback_cause {
    READBACK_DIVERGED,         // two replays agree with each other
    READBACK_NONDETERMINISTIC, // they do not
};

// Replays again, up to the first readback that differed.
enum readback_cause replay_recheck(struct trace *trace, const struct job *job,
                                   const struct outcome *outcome);

// The latest launches that may have written the first readback that differs.
id_list replay_readback_writers(struct trace *trace, const struct readbacks *readbacks);
