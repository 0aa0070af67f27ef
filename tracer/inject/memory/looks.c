#include "tracer/inject/memory/looks.h"

#include <stdlib.h>

#include "tracer/inject/memory/marks.h"
#include "tracer/inject/memory/uses.h"

#define LONGEST_HOLD (100 * MILLISECOND)
enum { MOST_TARGETS = 2048, MOST_CARRIERS = 8 };

static atomic_bool has_news; // some shadowed allocation has a write that is not settled
static struct extent targets[MOST_TARGETS];

static bool note_pointer(uint64_t word, void *data)
{
    struct allocation *holder = data;
    const struct allocation *target = mapped_find(word);
    if (!target || target == holder)
        return target && target->may_move;
    uint64_t link = allocation_touch(target, word).address;
    size_t known = 0;
    while (known < holder->link_count && holder->links[known] != link)
        known++;
    if (!holder->links)
        holder->links = calloc(MOST_TOUCHES, sizeof *holder->links);
    if (holder->links && known == holder->link_count && known < MOST_TOUCHES)
        holder->links[holder->link_count++] = link;
    return target->may_move;
}

static struct look begin_look(struct traced_thread *thread, struct allocation *allocation,
                              enum moment moment)
{
    return (struct look){.thread = thread,
                         .moment = moment,
                         .activity = uses_update(allocation),
                         .may_have_lost_pages = allocation->overlapped,
                         .targets = targets,
                         .note_pointer = note_pointer,
                         .data = allocation};
}

static void look_at(struct allocation *allocation, struct look *look)
{
    for (size_t i = 0; allocation->shadows && i < allocation_part_count(allocation); i++) {
        if (allocation->shadows[i])
            shadow_look(allocation->shadows[i], look);
    }
    bool is_idle = look->moment <= AFTER_WAIT;
    EACH_USE (use, allocation)
        is_idle &= use->finished;
    allocation->overlapped &= !is_idle;
}

static void add_target(struct look *look, struct touch touch)
{
    if (touch.size && look->target_count < MOST_TARGETS)
        targets[look->target_count++] =
            (struct extent){touch.address, sum(touch.address, touch.size)};
}

static void make_shadows(struct allocation *allocation, struct touch touch, struct look *look)
{
    struct extent range = allocation->range;
    uint64_t reach = touch.size ? touch.size : range.end - range.start;
    if (!touch.size && reach > LARGEST_WHOLE)
        reach = LARGEST_SHADOW;
    if (!allocation->shadows)
        allocation->shadows =
            (struct shadow **)calloc(allocation_part_count(allocation), sizeof(struct shadow *));
    size_t last =
        (smaller(sum(touch.address, reach), range.end) - 1 - range.start) / LARGEST_SHADOW;
    for (size_t i = (touch.address - range.start) / LARGEST_SHADOW; i <= last; i++) {
        if (allocation->shadows && allocation->shadows[i])
            continue;
        look->target_count = 0;
        EACH_USE (use, allocation) {
            if (use->touch.writes && !use->finished)
                add_target(look, use->touch);
        }
        uint64_t start = range.start + i * LARGEST_SHADOW;
        struct extent part = {start, smaller(start + LARGEST_SHADOW, range.end)};
        if (!allocation->shadows ||
            !(allocation->shadows[i] = shadow_create(part, allocation->source, look)))
            channel_send_note(look->thread, RECORD_WARNING, 0,
                              "pinned or managed memory that a kernel reads is not recorded: the "
                              "tracer ran out of memory");
        else if (!touch.size && range.end - range.start > LARGEST_WHOLE)
            channel_send_note(look->thread, RECORD_WARNING, 0,
                              "a kernel reads pinned or managed memory larger than 256 MiB; only "
                              "the 64 MiB or more after each pointer are recorded");
    }
}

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
    struct look look = begin_look(thread, allocation, BEFORE_WORK);
    if (allocation->visited != token)
        look_at(allocation, &look);
    allocation->visited = token;
    make_shadows(allocation, touch, &look);
    if (look.sent || is_owed_data(allocation, stream))
        uses_await(thread, allocation, false);
    return look.activity;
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
    for (size_t i = 0; i < touches->count; i++)
        add_use(thread, touches->items[i], stream);
    mapped_unlock();
    return reads_results;
}

// Returns whether any lies in managed memory.
static bool note_overlap(const struct touches *touches, bool overlaps)
{
    bool found = false;
    mapped_lock();
    for (size_t i = 0; i < touches->count; i++) {
        struct allocation *allocation = mapped_find(touches->items[i].address);
        if (allocation && allocation->source == FROM_MANAGED) {
            allocation->overlapped |= overlaps;
            found = true;
        }
    }
    mapped_unlock();
    return found;
}

void looks_let_finish(const struct touches *touches, uint64_t token)
{
    // Behind work that has outlasted one wait, others would be in vain.
    static atomic_uint_least64_t outlasted;
    if (!note_overlap(touches, false))
        return;
    if (!outlasted || marks_passed(outlasted))
        marks_await(token, LONGEST_HOLD);
    if (marks_passed(token))
        return;
    outlasted = token;
    note_overlap(touches, true);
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
        if (!allocation || !allocation->shadows || !touch->writes)
            continue;
        struct look look = begin_look(thread, allocation, AFTER_WAIT);
        struct extent written = {touch->address, sum(touch->address, touch->size)};
        for (size_t i = 0; i < allocation_part_count(allocation); i++) {
            if (allocation->shadows[i])
                shadow_take_in(allocation->shadows[i], written, &look);
        }
    }
    mapped_unlock();
}

// Returns whether it has a write that is still not settled.
static bool look_after_wait(struct traced_thread *thread, struct allocation *allocation,
                            uint64_t latest)
{
    uint64_t own = thread->open[thread->depth - 1].token;
    struct look look = begin_look(thread, allocation, AFTER_WAIT);
    EACH_USE (use, allocation) {
        if (use->token > latest && use->token != own)
            return true;
        if (use->token == own && use->touch.writes)
            add_target(&look, use->touch);
    }
    if (!uses_have_news(allocation))
        return look.activity != SETTLED;
    look_at(allocation, &look);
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
        struct look look = begin_look(thread, allocation, BEFORE_FREE);
        if (look.activity != RUNNING)
            look_at(allocation, &look);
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
        struct look look = begin_look(thread, allocation, BEFORE_CALLBACK);
        look.tokens = &token;
        look.token_count = 1;
        look_at(allocation, &look);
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
        struct look look = begin_look(thread, allocation, AFTER_CALLBACK);
        look.tokens = tokens;
        look.token_count = find_carriers(allocation, token, stream, carriers);
        for (size_t i = 0; i < look.token_count; i++)
            tokens[i] = carriers[i]->token;
        if (look.token_count)
            look_at(allocation, &look);
        for (size_t i = 0; look.sent && i < look.token_count; i++)
            carriers[i]->carries_data = true;
    }
    mapped_unlock();
}

void looks_after_host_nodes(struct traced_thread *thread, uint64_t token)
{
    mapped_lock();
    struct allocation *allocation;
    for (size_t position = 0; (allocation = mapped_next(&position));) {
        struct look look = begin_look(thread, allocation, AFTER_HOST_NODES);
        struct use *pointer = NULL;
        look.tokens = &token;
        look.token_count = 1;
        EACH_USE (use, allocation) {
            if (use->token == token)
                add_target(&look, use->touch);
            pointer = use->token == token && !use->touch.size ? use : pointer;
        }
        if (!pointer)
            continue;
        look_at(allocation, &look);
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
