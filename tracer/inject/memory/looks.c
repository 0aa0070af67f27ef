#include "tracer/inject/memory/looks.h"

#include "tracer/inject/memory/managed.h"
#include "tracer/inject/memory/marks.h"
#include "tracer/inject/memory/parts.h"
#include "tracer/inject/memory/uses.h"

enum { MOST_CARRIERS = 8, MOST_NEIGHBOURS = 32 };

static atomic_bool has_news; // some shadowed allocation has a write that is not settled

static bool is_owed_data(const struct allocation *allocation, uint64_t stream)
{
    EACH_USE (use, allocation) {
        if (use->carries_data && use->stream != stream && !use->awaited)
            return true;
    }
    return false;
}

// Returns the activity.
static enum activity look_before_touch(struct traced_thread *thread, struct allocation *allocation,
                                       struct touch touch, uint64_t stream)
{
    uint64_t token = marks_token(thread);
    struct look look = parts_begin_look(thread, allocation, BEFORE_WORK);
    if (allocation->visited != token)
        parts_look(allocation, &look);
    allocation->visited = token;
    parts_create(allocation, touch, &look);
    if (look.sent || is_owed_data(allocation, stream))
        uses_await(thread, allocation, false);
    return look.activity;
}

// Those beyond a few are read whole at their own next look, which is cheaper and less exact.
static void look_at_neighbours(struct traced_thread *thread, const struct touches *touches)
{
    struct neighbours neighbours = {.touches = touches};
    size_t count = 0;
    for (struct allocation *allocation; (allocation = managed_next_neighbour(&neighbours));) {
        if (!allocation->shadows || allocation->visited == marks_token(thread))
            continue;
        allocation->visited = marks_token(thread);
        if (allocation->overlapped || count++ >= MOST_NEIGHBOURS) {
            allocation->overlapped = true;
            continue;
        }
        struct look look = parts_begin_look(thread, allocation, BEFORE_WORK);
        parts_look(allocation, &look);
        if (look.sent)
            uses_await(thread, allocation, false);
    }
}

static void add_use(struct traced_thread *thread, struct touch touch, uint64_t stream)
{
    struct allocation *allocation = mapped_find(touch.address);
    if (!allocation)
        return;
    uses_add(allocation, (struct use){marks_token(thread), stream, .touch = touch});
    if (allocation->shadows && touch.writes)
        has_news = true;
}

bool looks_before_work(struct traced_thread *thread, struct touches *touches, uint64_t stream)
{
    bool reads_results = false;
    for (size_t i = 0; i < touches->count; i++) {
        struct touch touch = touches->items[i];
        struct allocation *allocation = mapped_find(touch.address);
        if (!allocation || (!touch.needs_shadow && !allocation->shadows))
            continue;
        if (allocation->is_io) {
            channel_send_note(thread, RECORD_WARNING, 0, IO_MEMORY_WARNING);
            continue;
        }
        enum activity activity = look_before_touch(thread, allocation, touch, stream);
        reads_results |= !touch.writes && activity != SETTLED;
        for (size_t link = 0; !touch.size && link < allocation->link_count; link++)
            touches_add(thread, touches, (struct touch){allocation->links[link], 0, true, true});
    }
    look_at_neighbours(thread, touches);
    for (size_t i = 0; i < touches->count; i++)
        add_use(thread, touches->items[i], stream);
    mapped_unlock();
    return reads_results;
}

void looks_note_write(struct traced_thread *thread, struct touch touch, uint64_t stream)
{
    mapped_lock();
    add_use(thread, touch, stream);
    mapped_unlock();
}

void looks_take_in(struct traced_thread *thread, const struct touches *touches)
{
    mapped_lock();
    for (const struct touch *touch = touches->items; touch < touches->items + touches->count;
         touch++) {
        struct allocation *allocation = mapped_find(touch->address);
        if (allocation && allocation->shadows && touch->writes)
            parts_take_in(thread, allocation, *touch);
    }
    mapped_unlock();
}

// Returns whether it has a write that is still not settled.
static bool look_after_wait(struct traced_thread *thread, struct allocation *allocation,
                            uint64_t latest)
{
    uint64_t own = thread->open[thread->depth - 1].token;
    struct look look = parts_begin_look(thread, allocation, AFTER_WAIT);
    EACH_USE (use, allocation) {
        if (use->token > latest && use->token != own)
            return true;
        if (use->token == own && use->touch.writes)
            parts_leave_out(&look, use->touch);
    }
    if (!allocation->has_news)
        return look.activity != SETTLED;
    parts_look(allocation, &look);
    if (look.sent)
        uses_await(thread, allocation, true);
    EACH_USE (use, allocation)
        use->settled |= use->finished;
    return look.activity == RUNNING;
}

void looks_after_wait(struct traced_thread *thread, uint64_t latest)
{
    if (!has_news)
        return;
    mapped_lock();
    bool remains = false;
    struct allocation *allocation;
    // Reading one managed allocation brings back its neighbours' pages, as a write of the host
    // would.
    for (size_t position = 0; (allocation = mapped_next(&position));) {
        allocation->has_news = allocation->shadows && uses_have_news(allocation);
        if (allocation->has_news)
            parts_note_present(allocation);
    }
    for (size_t position = 0; (allocation = mapped_next(&position));) {
        if (allocation->shadows)
            remains |= look_after_wait(thread, allocation, latest);
    }
    has_news = remains;
    mapped_unlock();
}

void looks_before_free(struct traced_thread *thread, struct extent range)
{
    mapped_lock();
    struct allocation *allocation;
    for (size_t position = 0; (allocation = mapped_next(&position));) {
        if (!allocation->shadows || allocation->range.start < range.start ||
            allocation->range.start >= range.end)
            continue;
        struct look look = parts_begin_look(thread, allocation, BEFORE_FREE);
        if (look.activity != RUNNING)
            parts_look(allocation, &look);
        if (look.sent)
            uses_await(thread, allocation, true);
    }
    mapped_unlock();
}

// Whether all that may have written it since the last wait came before a callback in its stream.
static bool was_written_ahead(const struct allocation *allocation, uint64_t token, uint64_t stream)
{
    bool found = false;
    EACH_USE (use, allocation) {
        if (!use->touch.writes || use->settled)
            continue;
        if (use->stream != stream)
            return false;
        found |= use->token < token;
    }
    return found;
}

void looks_before_callback(struct traced_thread *thread, uint64_t token, uint64_t stream)
{
    mapped_lock();
    struct allocation *allocation;
    for (size_t position = 0; (allocation = mapped_next(&position));) {
        if (!allocation->shadows || !was_written_ahead(allocation, token, stream))
            continue;
        struct look look = parts_begin_look(thread, allocation, BEFORE_CALLBACK);
        look.tokens = &token;
        look.token_count = 1;
        parts_look(allocation, &look);
    }
    mapped_unlock();
}

// The next use in the callback's stream, or else in each other one, which may be waiting for it.
static size_t find_carriers(struct allocation *allocation, uint64_t token, uint64_t stream,
                            struct use **carriers)
{
    size_t count = 0;
    EACH_USE (use, allocation) {
        if (use->token <= token || use->finished)
            continue;
        if (use->stream == stream) {
            carriers[0] = use;
            return 1;
        }
        size_t known = 0;
        while (known < count && carriers[known]->stream != use->stream)
            known++;
        if (known == count && count < MOST_CARRIERS)
            carriers[count++] = use;
    }
    return count;
}

void looks_after_callback(struct traced_thread *thread, uint64_t token, uint64_t stream)
{
    mapped_lock();
    struct allocation *allocation;
    for (size_t position = 0; (allocation = mapped_next(&position));) {
        struct use *carriers[MOST_CARRIERS];
        uint64_t tokens[MOST_CARRIERS];
        if (!allocation->shadows)
            continue;
        struct look look = parts_begin_look(thread, allocation, AFTER_CALLBACK);
        look.tokens = tokens;
        size_t count = look.token_count = find_carriers(allocation, token, stream, carriers);
        for (size_t i = 0; i < count; i++)
            tokens[i] = carriers[i]->token;
        if (count)
            parts_look(allocation, &look);
        for (size_t i = 0; look.sent && i < count; i++)
            carriers[i]->carries_data = true;
    }
    mapped_unlock();
}

void looks_after_host_nodes(struct traced_thread *thread, uint64_t token)
{
    mapped_lock();
    struct allocation *allocation;
    for (size_t position = 0; (allocation = mapped_next(&position));) {
        struct look look = parts_begin_look(thread, allocation, AFTER_HOST_NODES);
        struct use *pointer = NULL;
        look.tokens = &token;
        look.token_count = 1;
        EACH_USE (use, allocation) {
            if (use->token == token)
                parts_leave_out(&look, use->touch);
            pointer = use->token == token && !use->touch.size ? use : pointer;
        }
        if (!pointer)
            continue;
        parts_look(allocation, &look);
        pointer->carries_data |= look.sent > 0;
    }
    mapped_unlock();
}

bool looks_other_stream_writes(uint64_t address, uint64_t stream)
{
    bool found = false;
    mapped_lock();
    const struct allocation *allocation = mapped_find(address);
    for (size_t i = 0; allocation && i < allocation->use_count; i++) {
        const struct use *use = &allocation->uses[i];
        bool covers = !use->touch.size || address - use->touch.address < use->touch.size;
        found |= use->stream != stream && use->touch.writes && covers && !use->settled;
    }
    mapped_unlock();
    return found;
}
