#include "tracer/collector/timeline.h"

#include <string.h>

// Work whose record comes this many calls late keeps its times, and loses its call.
enum { CORRELATIONS = 1 << 20 };

struct correlation {
    uint32_t number;
    int64_t call;
};

struct open_range {
    int64_t id;
    struct open_range *outer;
};

static void open_range(struct timeline *timeline, uint64_t key, int64_t id)
{
    struct open_range *range = allocate(sizeof *range);
    *range = (struct open_range){id, map_get_pointer(&timeline->open_ranges, key)};
    map_set_pointer(&timeline->open_ranges, key, range);
}

static void close_range(struct timeline *timeline, uint64_t key, int64_t time)
{
    struct open_range *range = map_get_pointer(&timeline->open_ranges, key);
    if (!range)
        return;
    writer_end_range(timeline->recording->writer, range->id, time);
    if (range->outer)
        map_set_pointer(&timeline->open_ranges, key, range->outer);
    else
        map_remove(&timeline->open_ranges, key);
    free(range);
}

bool timeline_take_range(struct timeline *timeline, const struct record_range *record,
                         const char *text, size_t size)
{
    size_t domain_size = strlen(text) + 1;
    if (domain_size >= size || record->action > RANGE_MARK || !is_a_time(record->time))
        return false;
    int64_t time = record->time - timeline->recording->start;
    bool stacked = record->action == RANGE_PUSH || record->action == RANGE_POP;
    uint64_t key = stacked ? hash_bytes(text, domain_size, record->tid)
                           : hash_bytes(&record->id, sizeof record->id, 0);
    if (record->action == RANGE_POP || record->action == RANGE_END) {
        close_range(timeline, key, time);
        return true;
    }
    struct nvtx_range range = {
        .process = timeline->process,
        .tid = record->tid,
        .kind = stacked                        ? RANGE_KIND_PUSHED
                : record->action == RANGE_MARK ? RANGE_KIND_MARK
                                               : RANGE_KIND_STARTED,
        .domain = text,
        .name = text + domain_size,
        .start = time,
    };
    int64_t id = writer_add_range(timeline->recording->writer, &range);
    if (record->action != RANGE_MARK)
        open_range(timeline, key, id);
    return true;
}

void timeline_correlate(struct timeline *timeline, uint32_t correlation, int64_t call)
{
    if (!timeline->correlations)
        timeline->correlations = allocate(CORRELATIONS * sizeof *timeline->correlations);
    timeline->correlations[correlation % CORRELATIONS] = (struct correlation){correlation, call};
}

void timeline_note_staged(struct timeline *timeline, int64_t call, bool for_download)
{
    if (timeline->correlations)
        map_set(&timeline->staging_calls, call,
                larger(map_get(&timeline->staging_calls, call), 1) + for_download);
}

void timeline_note_pause(struct timeline *timeline, struct span pause)
{
    if (pause.start && timeline->correlations)
        PUSH(&timeline->pauses, pause);
    else if (timeline->pauses.count)
        timeline->pauses.items[timeline->pauses.count - 1].end = pause.end;
}

static bool is_of_snapshot(const struct timeline *timeline, const struct record_work *record)
{
    EACH (pause, &timeline->pauses) {
        if (record->kind != WORK_KERNEL &&
            (uint64_t)record->start - pause->start < span_size(*pause))
            return true;
    }
    return false;
}

void timeline_forget(struct timeline *timeline, const struct cut *cut)
{
    struct map later = {0};
    struct map_entry entry;
    for (size_t position = 0; map_next(&timeline->staging_calls, &position, &entry);) {
        if ((int64_t)entry.key >= cut->before)
            map_set(&later, entry.key, entry.value);
    }
    map_free(&timeline->staging_calls, NULL);
    timeline->staging_calls = later;
    size_t kept = 0;
    EACH (pause, &timeline->pauses) {
        if (pause->end >= (uint64_t)(timeline->recording->start + cut->time))
            timeline->pauses.items[kept++] = *pause;
    }
    timeline->pauses.count = kept;
}

// CUPTI gives the tracer's copy the number of the call that it is made in, or an unknown one.
static bool is_staging(struct timeline *timeline, const struct gpu_work *work)
{
    if (work->kind != WORK_DEVICE_TO_HOST || !timeline->staging_calls.count)
        return false;
    uint64_t left = work->call ? map_get(&timeline->staging_calls, work->call) : 1;
    if (left > 1)
        map_set(&timeline->staging_calls, work->call, left - 1);
    return left == 1;
}

bool timeline_take_work(struct timeline *timeline, const struct record_work *record,
                        const char *symbol)
{
    if (record->kind >= WORK_KINDS || !is_a_time(record->start) || !is_a_time(record->end))
        return false;
    struct recording *recording = timeline->recording;
    struct gpu_work work = {
        .process = timeline->process,
        .kind = record->kind,
        .device = record->device,
        .stream = record->stream,
        .bytes = record->bytes,
        .start = record->start - recording->start,
        .duration = record->end - record->start,
    };
    if (timeline->correlations) {
        struct correlation known = timeline->correlations[record->correlation % CORRELATIONS];
        work.call = known.number == record->correlation ? known.call : 0;
    }
    if (work.kind == WORK_KERNEL)
        work.kernel =
            recording_add_kernel(recording, hash_bytes(symbol, strlen(symbol), 0), symbol);
    if (!is_staging(timeline, &work) && !is_of_snapshot(timeline, record))
        writer_add_work(recording->writer, &work);
    return true;
}

static void free_ranges(void *innermost)
{
    for (struct open_range *range = innermost, *outer; range; range = outer) {
        outer = range->outer;
        free(range);
    }
}

void timeline_free(struct timeline *timeline)
{
    map_free(&timeline->open_ranges, free_ranges);
    map_free(&timeline->staging_calls, NULL);
    free(timeline->correlations);
    free(timeline->pauses.items);
}
