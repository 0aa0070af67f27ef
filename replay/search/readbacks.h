// How a replay's readbacks compare with the recording, and what is known of the first that differs.
#pragma once

#include "replay/search/trial.h"

// The observer that a replay needs for these.
#define READBACKS "readbacks"

struct readbacks {
    int64_t equal, different, unchecked;
    int64_t after_zeros; // those of the unchecked that came after an upload of zeros
    int64_t first_call;  // that differs, or 0
    uint64_t first_address;
    struct digest first_digest;
};

struct readbacks replay_readbacks(const struct outcome *outcome);

struct agreement {
    int replays; // that came as far as the readback, the first included
    bool varies; // the last of them read other data than those before
};

// Replays a few times more, up to the first readback that differed.
struct agreement replay_recheck(struct trace *trace, const struct job *job,
                                const struct readbacks *first);

// The first outermost call before a readback that opened memory to other processes.
bool replay_find_export(struct trace *trace, const struct call *readback, struct call *call);

// The latest launches that may have written the first readback that differs.
id_list replay_readback_writers(struct trace *trace, const struct readbacks *readbacks);
