// What one process did besides its calls: NVTX ranges, and work on the GPU.
#pragma once

#include "base/span.h"
#include "tracer/collector/recording.h"

// A struct with the first two fields set is an empty one.
struct timeline {
    struct recording *recording;
    int64_t process;
    struct map open_ranges; // a hash of the thread and domain, or of the id, to the innermost range
    struct correlation *correlations;
    struct map staging_calls;   // to one more than the downloads that are their own
    VECTOR(struct span) pauses; // for snapshots, by the clock of the records
};

// These return false if the record makes no sense.
bool timeline_take_range(struct timeline *timeline, const struct record_range *record,
                         const char *text, size_t size);
bool timeline_take_work(struct timeline *timeline, const struct record_work *record,
                        const char *symbol);

// Notes the call that CUPTI's later records will name by this number.
void timeline_correlate(struct timeline *timeline, uint32_t correlation, int64_t call);

// The tracer has added a download to a call. It stays off the timeline.
void timeline_note_staged(struct timeline *timeline, int64_t call, bool for_download);

// The same for those of a snapshot. Its end may be noted later, with a start of 0.
void timeline_note_pause(struct timeline *timeline, struct span pause);

void timeline_forget(struct timeline *timeline, const struct cut *cut);
void timeline_free(struct timeline *timeline);
