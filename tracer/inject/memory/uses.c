#include "tracer/inject/memory/uses.h"

#include <stdlib.h>

#include "tracer/inject/memory/marks.h"

enum { MOST_STREAMS = 32 };

// The streams that have been met, on the way from the latest use to the oldest.
struct streams {
    size_t count;
    uint64_t handles[MOST_STREAMS];
};

static bool meet(struct streams *streams, uint64_t stream)
{
    for (size_t i = 0; i < streams->count; i++) {
        if (streams->handles[i] == stream)
            return true;
    }
    if (streams->count < MOST_STREAMS)
        streams->handles[streams->count++] = stream;
    return false;
}

enum activity uses_update(struct allocation *allocation)
{
    struct streams finished[2] = {0}; // by whether they write
    enum activity activity = SETTLED;
    bool has_writer = false;
    size_t first_kept = allocation->use_count;
    for (size_t i = allocation->use_count; i-- > 0;) {
        struct use use = allocation->uses[i];
        bool writes = use.touch.writes;
        use.finished = use.finished || marks_passed(use.token);
        bool is_spent = use.awaited && (!writes || (use.settled && has_writer));
        if (use.finished && (meet(&finished[writes], use.stream) || is_spent))
            continue;
        has_writer |= writes;
        if (writes && !use.settled)
            activity = use.finished && activity != RUNNING ? FINISHED : RUNNING;
        allocation->uses[--first_kept] = use;
    }
    allocation->use_count -= first_kept;
    for (size_t i = 0; first_kept && i < allocation->use_count; i++)
        allocation->uses[i] = allocation->uses[first_kept + i];
    return activity;
}

void uses_add(struct allocation *allocation, struct use use)
{
    if (allocation->use_count == allocation->use_capacity) {
        uses_update(allocation);
        size_t capacity = larger(2 * allocation->use_count + 4, allocation->use_capacity);
        struct use *grown = realloc(allocation->uses, capacity * sizeof *grown);
        if (!grown)
            return;
        allocation->uses = grown;
        allocation->use_capacity = capacity;
    }
    allocation->uses[allocation->use_count++] = use;
}

bool uses_have_news(const struct allocation *allocation)
{
    EACH_USE (use, allocation) {
        if (use->touch.writes && !use->settled && marks_passed(use->token))
            return true;
    }
    return false;
}

void uses_await(struct traced_thread *thread, struct allocation *allocation, bool for_results)
{
    struct streams running = {0};
    for (size_t i = allocation->use_count; i-- > 0;) {
        struct use *use = &allocation->uses[i];
        bool *awaited = use->finished ? &use->awaited : &use->awaited_running;
        if (!use->finished && meet(&running, use->stream))
            continue;
        if (*awaited && !(for_results && use->finished && use->touch.writes))
            continue;
        *awaited = true;
        channel_send_note(thread, RECORD_AWAITED, use->token, "");
        if (!use->finished)
            channel_send_note(thread, RECORD_FACT, true, FACT_WAITS_BOUNDED);
    }
}
